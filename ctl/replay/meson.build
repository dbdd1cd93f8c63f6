replay_libraries = [pipeline_dep, storage_dep, jansson, libxml2]
replay_lib = static_library('replay',
  files('history.c', 'history_token.c', 'message_scan.c', 'replayer.c', 'time_range.c', 'type_history.c', 'xpath.c'),
  files('edits.c', 'feed_state.c', 'match_set.c', 'past_matches.c', 'release_bound.c'),
  dependencies: replay_libraries)
replay_dep = declare_dependency(link_with: replay_lib, dependencies: replay_libraries)
