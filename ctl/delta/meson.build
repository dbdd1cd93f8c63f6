delta_libraries = [codec_dep, rdl_dep, libxml2, dependency('libcurl', include_type: 'system')]
delta_lib = static_library('delta',
  files('budget.c', 'classes.c', 'closure.c', 'containers.c', 'decoration.c', 'delta.c', 'edges.c', 'evaluate.c',
        'fix.c', 'graph.c', 'edge_server.c', 'html_import.c', 'index_hint.c', 'page.c', 'parse.c', 'query.c', 'refine.c', 'remote.c', 'resolve.c',
        'result.c', 'scan.c', 'tokens.c', 'url.c'),
  dependencies: delta_libraries)
delta_dep = declare_dependency(link_with: delta_lib, dependencies: delta_libraries)

# Apart, so that trawlctl needs no RocksDB.
stored_edges_lib = static_library('stored_edges', files('stored.c'), dependencies: [delta_dep, recovery_dep])
stored_edges_dep = declare_dependency(link_with: stored_edges_lib, dependencies: [delta_dep, recovery_dep])
