ingest_libraries = [link_dep, threads]
ingest_lib = static_library('ingest',
  files(
    'ingest.c',
  ),
  dependencies: ingest_libraries)
ingest_dep = declare_dependency(link_with: ingest_lib, dependencies: ingest_libraries)
