share = get_option('datadir')
doc_dir = share / 'doc/trawl'
config_path = get_option('prefix') / get_option('sysconfdir') / 'trawl/trawld.conf'

man = get_option('mandir')
bash_dir = share / 'bash-completion/completions'
zsh_dir = share / 'zsh/site-functions'
manual_names = []
manual_dirs = []
foreach name, folder : {
  'trawld.conf': share / 'trawl', 'trawld.conf.5': man / 'man5',
  'trawld.8': man / 'man8', 'trawl-dataplane.8': man / 'man8', 'trawlctl.1': man / 'man1', 'trawl-perf.1': man / 'man1',
  'trawld': bash_dir, 'trawlctl': bash_dir, 'trawl-perf': bash_dir,
  '_trawld': zsh_dir, '_trawlctl': zsh_dir, '_trawl-perf': zsh_dir,
}
  manual_names += name
  manual_dirs += folder
endforeach
manuals = custom_target('manuals', output: manual_names, install: true, install_dir: manual_dirs,
  command: [python, '-B', files('manuals/generate.py'), '@OUTDIR@', meson.project_version(), config_path,
            get_option('prefix') / doc_dir, executables],
  depend_files: files('manuals/completion.py', 'manuals/help_text.py', 'manuals/man_page.py'))
meson.add_install_script('install-config', manuals[0], config_path)

configure_file(input: 'systemd/trawld.service.in', output: 'trawld.service', install_dir: 'lib/systemd/system',
  configuration: {'bindir': get_option('prefix') / get_option('bindir'), 'config': config_path})
install_data('systemd/trawl.sysusers', rename: 'trawl.conf', install_dir: 'lib/sysusers.d')
install_data('systemd/af_packet.conf', 'systemd/af_xdp.conf', 'systemd/pci.conf', install_dir: share / 'trawl/systemd')

install_data('../README.md', '../CHANGELOG.md', '../CONTRIBUTING.md', '../LICENSE', install_dir: doc_dir)
install_subdir('../docs', install_dir: doc_dir)
install_subdir('../examples', install_dir: doc_dir, exclude_directories: '__pycache__')
