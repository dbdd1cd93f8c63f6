http_libraries = [base_dep, jansson, threads, dependency('gnutls', include_type: 'system'),
                  dependency('libmicrohttpd', include_type: 'system'), matcher_dep]
http_lib = static_library('http',
  files(
    'access_options.c',
    'admission.c',
    'origin.c',
    'request.c',
    'request_timeouts.c',
    'respond.c',
    'server.c',
    'tls.c',
    'tokens.c',
  ),
  dependencies: http_libraries)
http_dep = declare_dependency(link_with: http_lib, dependencies: http_libraries)
