codec_properties_dep = declare_dependency(sources: files('properties.c'), dependencies: codec_dep)
suites += {'codec': {
  'sources': files('acl_test.c', 'binary_test.c', 'content_test.c', 'encode_test.c', 'expect.c', 'framing_test.c',
                   'json_test.c', 'match_record_test.c', 'random_test.c', 'syslog_devices_test.c', 'syslog_test.c', 'xml_event_test.c'),
  'dependencies': codec_properties_dep,
}}
