channels_libraries = [registry_dep, recovery_dep, libm]
channels_lib = static_library('channels',
  files(
    'channel_rules.c',
    'channels.c',
    'filter_monitoring.c',
    'interest.c',
    'path.c',
    'policy.c',
    'rule_sample.c',
    'sampler.c',
    'sketch.c',
    'traffic_analysis.c',
    'tree.c',
    'tree_record.c',
  ),
  dependencies: channels_libraries)
channels_dep = declare_dependency(link_with: channels_lib, dependencies: channels_libraries)
