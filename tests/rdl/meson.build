suites += {'rdl': {'sources': files('chains.c', 'databases.c', 'errors.c', 'programs.c', 'warnings.c'),
                   'dependencies': [rdl_dep, e2e_dep]}}
