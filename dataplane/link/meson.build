link_lib = static_library('link',
  files('channel.c', 'commands.c', 'journal.c', 'link.c', 'outbox.c', 'records.c', 'server.c', 'settings.c',
        'totals.c', 'watchdog.c'),
  files('meters.c'),
  dependencies: [base_dep, threads])
link_dep = declare_dependency(link_with: link_lib, dependencies: [base_dep, threads])
