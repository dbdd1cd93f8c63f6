cluster_libraries = [link_dep, replay_dep, storage_dep, jansson, threads,
                     dependency('libnats', include_type: 'system'), dependency('libcrypto', include_type: 'system')]
cluster_lib = static_library('cluster',
  files('ask.c', 'bus.c', 'cluster.c', 'config.c', 'connection.c',
        'engine.c', 'fabric.c', 'feed.c', 'forwarder.c', 'input.c', 'join.c',
        'ledger.c', 'merged_log.c', 'mirror.c', 'passage.c', 'reorder_queue.c', 'roster.c',
        'status.c', 'tenure.c', 'timeline.c', 'watermarks.c'),
  dependencies: cluster_libraries)
cluster_dep = declare_dependency(link_with: cluster_lib, dependencies: cluster_libraries)
