programs += {'trawlctl': {
  'sources': files('backup.c', 'channel_watch.c', 'channels.c',
                   'client.c', 'cluster.c', 'commands.c', 'console.c', 'coverage.c', 'decode.c', 'delta.c', 'doctor.c',
                   'event_sort.c', 'feed.c', 'grid.c',
                   'headers.c', 'history.c', 'http_capture.c', 'listing.c', 'main.c', 'matches.c', 'options.c', 'publish.c', 'publish_reliably.c', 'publish_target.c',
                   'rule_file.c', 'rules.c', 'run.c',
                   'run_clock.c', 'screen.c', 'stats.c', 'top.c', 'top_draw.c', 'top_frame.c',
                   'subscriptions.c', 'token.c', 'udp_link.c', 'watch.c'),
  'dependencies': [delta_dep, tokens_dep, input_dep, rdl_dep, pipeline_dep, client_dep, archive_dep, doctor_dep],
}}
