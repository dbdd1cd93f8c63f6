ingest_libraries = [link_dep, matcher_dep, threads]
ingest_lib = static_library('ingest',
  files(
    'injection.c',
  ),
  dependencies: ingest_libraries)
ingest_dep = declare_dependency(link_with: ingest_lib, dependencies: ingest_libraries)
