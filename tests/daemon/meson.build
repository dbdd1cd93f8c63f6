# It is loaded before the sanitizers' runtime, so it must not need that.
slow_resolver = shared_module('slow-resolver', 'slow_resolver.c', override_options: ['b_sanitize=none'])
slow_resolver_dep = declare_dependency(
  sources: custom_target(output: 'slow-resolver.built', command: ['touch', '@OUTPUT@'], depends: slow_resolver))

suites += {'daemon': {
  'sources': files('support.c', 'webhook.c', 'test_agents.c', 'test_events.c', 'test_ingest.c', 'test_labels.c',
                   'test_lifecycle.c', 'test_options.c', 'test_rules.c',
                   'test_subscriptions.c', 'test_request_timeouts.c', 'test_flags.c', 'test_supervisor.c'),
  'dependencies': [daemon_dep, e2e_dep, slow_resolver_dep]}}
