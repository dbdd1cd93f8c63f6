suites += {'daemon': {
  'sources': files('support.c', 'webhook.c', 'test_agents.c', 'test_events.c', 'test_lifecycle.c', 'test_options.c', 'test_rules.c',
                   'test_subscriptions.c', 'test_doorman.c', 'test_flags.c'),
  'dependencies': [daemon_dep, e2e_dep]}}
