fipa_libraries = [registry_dep, ingest_dep, recovery_dep, delivery_dep]
fipa_lib = static_library('fipa',
  files(
    'acts.c',
    'access.c',
    'subscriptions.c',
    'transport.c',
  ),
  dependencies: fipa_libraries)
fipa_dep = declare_dependency(link_with: fipa_lib, dependencies: fipa_libraries)
