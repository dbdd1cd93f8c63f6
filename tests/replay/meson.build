suites += {'replay': {
  'sources': files('../daemon/support.c', 'story.c', 'test_counted.c', 'test_chains.c', 'test_edits.c', 'test_history.c', 'test_recovery.c', 'test_since.c',
                   'test_snapshots.c', 'test_tables.c', 'test_windows.c', 'test_xpath.c'),
  'dependencies': [recovery_dep, e2e_dep]}}
