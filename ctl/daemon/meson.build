daemon_libraries = [cluster_dep, access_dep, channels_dep, codec_dep, link_dep, matcher_dep, rdl_dep, replay_dep, storage_dep,
                    stored_edges_dep, jansson, threads,
                    dependency('libsystemd', include_type: 'system'),
                    dependency('libcurl', include_type: 'system'), dependency('libmicrohttpd', include_type: 'system')]
openapi = custom_target(input: files('../../packaging/embed_openapi.py', '../../docs/openapi.yaml'),
  output: ['openapi.json', 'openapi.inc'], command: [python, '@INPUT@', meson.project_version(), '@OUTPUT@'],
  install: true, install_dir: [get_option('datadir') / 'trawl', false])
daemon_lib = static_library('daemon', openapi[1],
  files('access_options.c', 'admission.c', 'agent_access.c', 'tls.c',
        'agent.c', 'agent_subscriptions.c', 'agent_transport.c', 'courier.c',
        'backdate.c', 'change.c', 'change_rules.c', 'checkpointer.c',
        'collector.c', 'committer.c', 'daemon.c', 'delivery.c', 'doorman.c', 'glob.c', 'hold_limit.c', 'http.c',
        'injection.c', 'match.c', 'options.c', 'pusher.c', 'rebuild.c',
        'recompiler.c', 'request.c', 'respond.c', 'route_agents.c',
        'route_backup.c', 'route_events.c', 'route_failed.c', 'route_history.c', 'route_openapi.c',
        'route_notifications.c', 'route_rule_changes.c', 'route_rules.c', 'route_status.c',
        'channel_rules.c', 'curator.c', 'route_channels.c', 'survey.c',
        'route_subscriptions.c', 'routes.c', 'rulebook.c', 'subscription.c', 'supervisor.c', 'target.c', 'thinner.c'),
  files('busiest.c', 'console.c', 'metrics.c', 'monitor.c', 'route_check.c', 'route_latest.c', 'route_network.c',
        'route_sources.c', 'rule_flags.c', 'rule_page.c', 'rule_stats.c'),
  files('delta_edges.c', 'queries.c', 'route_delta.c'),
  files('clustering.c', 'draining.c', 'proposal.c', 'relay.c', 'route_cluster.c'),
  console_files,
  include_directories: console_include,
  dependencies: daemon_libraries)
daemon_dep = declare_dependency(link_with: daemon_lib, dependencies: daemon_libraries)

programs += {'trawld': {'sources': files('main.c'), 'dependencies': daemon_dep}}
