suites += {'delivery': {'sources': files('test_dispatch.c', 'test_send_queue.c'),
                        'dependencies': [delivery_dep, registry_dep, e2e_dep]}}
