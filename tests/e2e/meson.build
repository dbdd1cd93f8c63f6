e2e_libraries = [base_dep, criterion, jansson, threads, dependency('libcurl', include_type: 'system')]
e2e_lib = static_library('e2e', files('appliance.c', 'disk.c', 'cleanup.c', 'network.c', 'process.c', 'relay.c'),
  c_args: '-DE2E_BUILD_DIR="@0@"'.format(meson.project_build_root()), dependencies: e2e_libraries)
e2e_dep = declare_dependency(link_with: e2e_lib, dependencies: e2e_libraries)
