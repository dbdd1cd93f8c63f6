registry_libraries = [codec_dep, net_dep, link_dep, pipeline_dep, rdl_dep, storage_dep, jansson, threads]
registry_lib = static_library('registry',
  files(
    'change.c',
    'change_chains.c',
    'change_rules.c',
    'change_tables.c',
    'glob.c',
    'maintenance.c',
    'recompiler.c',
    'registry.c',
    'rule_flags.c',
    'rule_index.c',
    'rule_stats.c',
    'subscription.c',
    'tables/changes.c',
    'tables/expiry.c',
    'tables/follower.c',
    'tables/tables.c',
    'target.c',
    'udp_routes.c',
  ),
  dependencies: registry_libraries)
registry_dep = declare_dependency(link_with: registry_lib, dependencies: registry_libraries)
