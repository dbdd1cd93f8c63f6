delivery_libraries = [codec_dep, matcher_dep, storage_dep, threads, dependency('libcurl', include_type: 'system')]
delivery_lib = static_library('delivery',
  files(
    'http_request.c',
    'match_output.c',
    'reply_queue.c',
    'scheduler.c',
  ),
  dependencies: delivery_libraries)
delivery_dep = declare_dependency(link_with: delivery_lib, dependencies: delivery_libraries)
