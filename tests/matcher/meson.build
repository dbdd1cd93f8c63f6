rig_dep = declare_dependency(dependencies: [pipeline_dep, rdl_dep], sources: files('rig.c'))

suites += {'matcher': {
  'sources': files('test_chains.c', 'test_changes.c', 'test_explain.c', 'test_index.c', 'test_limits.c', 'test_parts.c',
                   'test_prefilter.c', 'test_takeover.c', 'test_time.c', 'test_transfer.c', 'test_outages.c',
                   'test_windows.c', 'test_thresholds.c', 'test_counted.c', 'test_families.c',
                   'test_late.c', 'test_shortcuts.c', 'test_lists.c', 'test_list_index.c',
                   'test_ranges.c', 'test_rows.c', 'test_runs.c', 'test_lending.c', 'test_scanner.c', 'test_snapshot.c',
                   'snapshot_check.c'),
  'dependencies': rig_dep}}

# A plain program, since Criterion does not run under ThreadSanitizer.
test('threads', executable('test-threads', 'threads.c', dependencies: [pipeline_dep, rdl_dep, threads]), timeout: 600)
