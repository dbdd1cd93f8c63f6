rdl_needs = [base_dep, hyperscan, pcre2, threads]
rdl_lib = static_library('rdl',
  files('check/chain.c', 'check/counted.c', 'check/expr.c', 'check/facts.c', 'check/names.c', 'check/raw_strings.c', 'check/rule.c',
        'check/warnings.c', 'check/window.c',
        'compile.c', 'declarations.c', 'diagnostics.c', 'emit.c', 'layouts.c', 'lexer.c', 'lookup_moments.c',
        'parse_layout.c', 'parse_wire.c',
        'parse_call.c', 'parse_clause.c', 'parse_declaration.c', 'parse_expr.c', 'parse_operand.c', 'parse_rule.c', 'parser.c', 'patterns.c', 'source.c',
        'suggest.c', 'syntax.c', 'write.c', 'write_layout.c'),
  dependencies: rdl_needs)
rdl_dep = declare_dependency(link_with: rdl_lib, dependencies: rdl_needs)
