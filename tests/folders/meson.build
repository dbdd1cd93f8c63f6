# A call into a folder that is not among a library's dependencies fails to link here.
foreach name : ['registry', 'ingest', 'recovery', 'delivery', 'http', 'channels', 'delta', 'cluster', 'fipa', 'api']
  executable('link-' + name, 'main.c', link_whole: get_variable(name + '_lib'),
    dependencies: get_variable(name + '_libraries'))
endforeach

test('folders', find_program('../../scripts/check-folders'), workdir: meson.project_source_root())
