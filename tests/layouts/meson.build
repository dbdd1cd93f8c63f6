layout_rig_dep = declare_dependency(sources: files('rig.c'), dependencies: [pipeline_dep, rdl_dep])
suites += {'layouts': {
  'sources': files('../dataplane/namespaces.c', '../dataplane/traffic.c',
                   'compiling.c', 'decoding.c', 'lines.c', 'live.c', 'market.c', 'resuming.c',
                   'sequences.c', 'support.c'),
  'dependencies': [layout_rig_dep, e2e_dep],
}}
