suites += {'perf': {
  'sources': files('commands.c', 'figures.c', 'peers.c', 'perf_test.c', 'workloads.c'),
  'dependencies': [perf_dep, e2e_dep]}}
