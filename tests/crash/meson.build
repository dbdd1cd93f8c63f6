suites += {'crash': {'sources': files('crash.c', 'plot.c'), 'dependencies': [e2e_dep, generator_dep, codec_dep]}}
