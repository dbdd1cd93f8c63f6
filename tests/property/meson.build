suites += {'property': {
  'sources': files('evaluate.c', 'events.c', 'outcome.c', 'property.c', 'reference.c', 'round.c', 'rules.c', 'terms.c',
                   'write.c', '../matcher/snapshot_check.c'),
  'dependencies': [pipeline_dep, codec_dep, rdl_dep]}}
