suites += {'base': {
  'sources': files('test_bytes.c', 'test_catalog.c', 'test_containers.c', 'test_endpoint.c', 'test_number.c',
                   'test_tables.c', 'test_text.c', 'test_thread.c', 'test_timestamp.c',
                   'test_zone.c'),
  'dependencies': base_dep}}
