client_libraries = [codec_dep, net_dep, jansson, threads]
client_lib = static_library('client',
  files('api.c', 'credentials.c', 'id_set.c', 'listener.c', 'listener_push.c', 'publisher.c', 'sender.c', 'spool.c', 'support.c',
        'window.c'),
  dependencies: client_libraries)
client_dep = declare_dependency(link_with: client_lib, dependencies: client_libraries)

libtrawl = shared_library('trawl', link_whole: client_lib, dependencies: client_libraries,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'trawl.map', link_depends: 'trawl.map',
  version: '0.1.0', install: true)
libtrawl_dep = declare_dependency(link_with: libtrawl, include_directories: '.')
install_headers('trawl.h')
# Named as a flag, so that users need none of the development packages that the library was built with.
import('pkgconfig').generate(name: 'trawl', description: 'Reliable publishing to, and listening to, a Trawl appliance',
  libraries: ['-L${libdir}', '-ltrawl'])
