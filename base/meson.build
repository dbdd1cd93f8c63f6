base_lib = static_library('base',
  files('address.c', 'arena.c', 'buffer.c', 'bytes.c', 'calendar.c', 'catalog.c', 'catalog_bytes.c', 'charset.c', 'command_line.c', 'datagram.c', 'declaration.c', 'error.c', 'event.c', 'file.c', 'fixed_layout.c',
        'match_record.c', 'message_format.c', 'notification.c', 'number.c', 'ring.c', 'net/allow_list.c', 'net/endpoint.c', 'net/route.c',
        'settings_file.c', 'table.c', 'thread.c', 'timestamp.c', 'tzif.c', 'utf8.c', 'value.c', 'value_bytes.c', 'watermark_settings.c', 'zone.c'),
  include_directories: root, dependencies: [libm, threads, xxhash])
base_dep = declare_dependency(link_with: base_lib, include_directories: root, dependencies: [libm, threads, xxhash])
