suites += {'rdl': {'sources': files('errors.c', 'programs.c', 'warnings.c'), 'dependencies': rdl_dep}}
