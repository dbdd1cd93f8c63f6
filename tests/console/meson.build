suites += {'monitor': {
  'sources': files('../cluster/site.c', '../daemon/support.c', 'test_busiest.c',
                   'test_monitor.c', 'test_routes.c', 'test_top.c'),
  'dependencies': [daemon_dep, e2e_dep]}}
suites += {'console': {
  'sources': files('../cluster/site.c', '../daemon/support.c', 'browser.c', 'page.c', 'test_browser.c',
                   'test_daily_use.c', 'test_interruptions.c'),
  'dependencies': [e2e_dep, cluster_dep]}}
