suites += {'fipa': {
  'sources': files('../cluster/site.c', '../daemon/support.c', 'platform.c', 'test_cluster.c',
                   'test_mtp.c', 'test_transport.c'),
  'dependencies': [cluster_dep, codec_properties_dep, storage_dep, e2e_dep]}}
