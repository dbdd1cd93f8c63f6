/* Recursive descent over the lexer's tokens. A function that fails has reported why; the caller gives up the rule or
 * declaration, and `parser_recover` finds the next one. */
#pragma once

#include "base/arena.h"
#include "rdl/diagnostics.h"
#include "rdl/lexer.h"
#include "rdl/syntax.h"

struct parser {
    struct text source;
    struct diagnostics *diagnostics;
    struct arena arena;    /* for one rule or declaration */
    struct buffer scratch; /* for one path */
    struct token token;    /* the next one to be taken */
    uint32_t taken_end;    /* of the last one taken */
    struct rule_syntax *rule;
    uint32_t list_bytes; /* of the rule's finished `in` lists */
    uint32_t list_start; /* of the outermost open `in` list, or 0 */
    unsigned depth;
    struct text members[RULE_MAX_QUANTIFIERS]; /* the names that the open any() and all() give */
    unsigned member_count;
};

bool parser_init(struct parser *parser, struct text source, struct diagnostics *diagnostics);
void parser_destroy(struct parser *parser);
/* Goes back to the first token. */
void parser_restart(struct parser *parser);
/* Between statements. At the end of a file it goes on to the next, and it is false after the last. */
bool parser_has_more(struct parser *parser);
/* Skips to the next rule or declaration that starts after `start`. */
void parser_recover(struct parser *parser, uint32_t start);

/* These start at their keyword. */
bool parse_rule(struct parser *parser, struct rule_syntax *rule);
bool parse_declaration(struct parser *parser, struct declaration_syntax *declaration);

/* The rest is for the parser's own files. */

struct node *parse_expr(struct parser *parser);
/* A literal; or an attribute, lookup, call or expression in parentheses, with any indexes after it. */
struct node *parse_operand(struct parser *parser);
/* Takes a minus before it too. */
struct node *parse_number(struct parser *parser);
/* A quoted or raw string. `what` completes "expected ...". */
struct node *parse_string(struct parser *parser, const char *what);
/* The name was taken, and its parenthesis is next. */
struct node *parse_call(struct parser *parser, struct name name);
struct node *parse_pattern(struct parser *parser);
/* `start` is where the attribute began, which may be before the path. */
struct node *parse_path(struct parser *parser, unsigned variable, uint32_t start);
/* A whole number within the bounds. `what` is the subject of the error's sentence. */
bool parse_whole_number(struct parser *parser, const char *what, uint32_t least, uint32_t most, uint32_t *count);
/* All of the rule's clauses. */
bool parse_clauses(struct parser *parser);
bool parse_duration(struct parser *parser, nanos *duration);
/* `what` completes "expected ...". */
bool parse_name(struct parser *parser, const char *what, struct name *name);
/* A name that NAME_MAX_BYTES limits. */
bool parse_short_name(struct parser *parser, const char *what, struct name *name);

static inline struct text parser_text(const struct parser *parser, struct token token)
{
    return (struct text){parser->source.data + token.start, token.end - token.start};
}

static inline struct token parser_after(const struct parser *parser, struct token token)
{
    return lexer_token(parser->source.data, token.end);
}

static inline void parser_take(struct parser *parser)
{
    parser->taken_end = parser->token.end;
    parser->token = parser_after(parser, parser->token);
}

static inline bool parser_accept(struct parser *parser, enum token_kind kind)
{
    if (parser->token.kind != kind)
        return false;
    parser_take(parser);
    return true;
}

static inline bool token_is_name(struct token token)
{
    return token.kind == TOKEN_WORD || token.kind == TOKEN_BACKTICKED;
}

static ALWAYS_INLINE bool parser_is(const struct parser *parser, struct token token, const char *keyword)
{
    return token.kind == TOKEN_WORD && text_equal_caseless(parser_text(parser, token), text_of(keyword));
}

static ALWAYS_INLINE bool parser_at(const struct parser *parser, const char *keyword)
{
    return parser_is(parser, parser->token, keyword);
}

static ALWAYS_INLINE bool parser_accept_word(struct parser *parser, const char *keyword)
{
    return parser_at(parser, keyword) && parser_accept(parser, TOKEN_WORD);
}

static inline bool parser_at_statement_end(const struct parser *parser)
{
    return parser->token.kind == TOKEN_END || parser_at(parser, "rule") || parser_at(parser, "event") ||
           parser_at(parser, "layout") || parser_at(parser, "table");
}

/* NULL, so that a function that gives a node can `return no_node(...)`. */
#define no_node(parser, offset, ...) (diagnostics_add((parser)->diagnostics, offset, __VA_ARGS__), (struct node *)NULL)

/* These give the position of the rule's variable, or -1. The second reports one that is unknown. */
int parser_find_variable(const struct parser *parser, struct text name);
int parser_resolve_variable(struct parser *parser, struct name name);
/* Which of the open any() and all() gives this name, or -1. */
int parser_find_member(const struct parser *parser, struct text name);

/* Reports the next token as not being `what`. `words`, which is NULL or ends in NULL, are those it may be a slip for.
 */
void parser_report_expected(struct parser *parser, const char *what, const char *const *words) __attribute__((cold));
#define parser_expected(parser, what, words) (parser_report_expected(parser, what, words), error_false())

/* Whether the rule, up to `end`, is within the limits on its size. */
bool parser_check_size(struct parser *parser, uint32_t end);
/* Goes one level deeper, within the limit. The caller lowers `depth` again. */
bool parser_descend(struct parser *parser);

void *parser_alloc(struct parser *parser, size_t size);
/* A node that runs from `start` to the last token taken. */
struct node *parser_node(struct parser *parser, enum expr_op op, uint32_t start);
/* One whose payload is `text`, which it borrows. */
struct node *parser_text_node(struct parser *parser, enum expr_op op, struct name text);
/* Also extends `parent` to the last token taken. Fails on a NULL node, so that calls can be nested. */
bool parser_attach(struct parser *parser, struct node *parent, struct node *operand);
