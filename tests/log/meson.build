# It is loaded before the sanitizers' runtime, so it must not need that.
slow_disk = shared_module('slow-disk', 'slow_disk.c', override_options: ['b_sanitize=none'])
slow_disk_dep = declare_dependency(
  sources: custom_target(output: 'slow-disk.built', command: ['touch', '@OUTPUT@'], depends: slow_disk))

suites += {'log': {
  'sources': files('../daemon/support.c', '../dataplane/traffic.c', 'disk.c', 'publisher.c',
                   'test_cuts.c', 'test_disk.c', 'test_receiver.c', 'test_power_loss.c',
                   'test_publishing.c', 'test_stored_log.c'),
  'dependencies': [e2e_dep, reliable_dep, rig_dep, slow_disk_dep, storage_dep]}}
