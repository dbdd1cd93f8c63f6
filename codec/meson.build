codec_lib = static_library('codec',
  files('acl.c', 'acl_string.c', 'acl_write.c', 'acl_xml.c', 'binary.c', 'decode.c', 'encode.c',
        'fixed.c', 'sequence_hashes.c', 'sequence_run.c', 'sequencer.c', 'json_read.c',
        'json_write.c', 'mime.c', 'mtp_read.c', 'mtp_write.c',
        'packet.c', 'reader.c', 'records.c', 'reliable.c', 'resync.c', 'sl_read.c', 'sl_write.c', 'text.c', 'xml_any.c', 'xml_plain.c',
        'xml_repair.c', 'syslog_write.c'),
  files('screening.c', 'sender.c', 'spelling.c', 'syslog_devices.c', 'syslog_pairs.c', 'syslog_read.c',
        'syslog_time.c', 'xml_event.c'),
  dependencies: [base_dep, libxml2, threads])
codec_dep = declare_dependency(link_with: codec_lib, dependencies: base_dep)
