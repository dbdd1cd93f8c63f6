matcher_lib = static_library('matcher',
  files('explain.c', 'explain_dot.c', 'explain_words.c', 'network.c', 'network_layout.c', 'network_nodes.c', 'plan.c',
        'region.c', 'router.c', 'rule.c', 'ruleset.c', 'stats.c', 'compaction.c', 'view.c', 'view_build.c', 'alpha/binder.c',
        'alpha/build.c', 'alpha/build_boxes.c', 'alpha/build_branches.c', 'alpha/descent.c', 'alpha/literals.c',
        'alpha/prefilter.c', 'alpha/search.c', 'alpha/terms.c', 'expr/code.c', 'expr/eval.c', 'expr/pattern.c',
        'expr/pattern_literal.c', 'expr/schema.c', 'rete/aggregate.c', 'rete/current.c', 'rete/exact_sum.c',
        'rete/expiry.c', 'rete/prefetch.c', 'rete/join.c', 'rete/pool.c', 'rete/records.c', 'rete/shard.c', 'rete/shard_input.c',
        'rete/state.c', 'rete/store.c', 'rete/terminal.c', 'rete/transfer.c', 'rete/wheel.c'),
  files('explain_graph.c', 'lookup_plan.c', 'expr/extract.c', 'rete/lookup.c', 'rete/range_index.c', 'rete/spans.c',
        'rete/outages.c', 'rete/snapshot.c'),
  files('expr/lists.c', 'expr/number_functions.c', 'expr/text_functions.c'),
  files('takeover/merge.c', 'takeover/plan.c'),
  dependencies: [base_dep, hyperscan, pcre2])
matcher_dep = declare_dependency(link_with: matcher_lib, dependencies: [base_dep, hyperscan, pcre2])
