suites += {'storage': {'sources': files('test_compression.c', 'test_retention.c', 'test_store.c'), 'dependencies': [storage_dep, e2e_dep]}}
