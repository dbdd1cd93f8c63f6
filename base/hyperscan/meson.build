# Apart from the rest of base, so that libtrawl does not need Hyperscan.
hyperscan_needs = [base_dep, dependency('libhs', include_type: 'system')]
hyperscan_lib = static_library('hyperscan', files('database.c', 'folder_cache.c'), dependencies: hyperscan_needs)
hyperscan = declare_dependency(link_with: hyperscan_lib, dependencies: hyperscan_needs)
