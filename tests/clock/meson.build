suites += {'clock': {
  'sources': files('../daemon/support.c', '../dataplane/namespaces.c', '../log/publisher.c', 'test_observed.c',
                   'test_simulation.c', 'test_sources.c', 'test_watermarks.c'),
  'dependencies': [e2e_dep, rig_dep]}}
