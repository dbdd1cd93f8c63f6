/* Membership and `forall` become `exists`, so that the evaluator has one kind of loop to make fast. */
#include "ctl/delta/syntax.h"
#include "rdl/diagnostics.h"
#include "rdl/suggest.h"

struct scope {
    struct syntax *syntax;
    struct text names[QUERY_MAX_VARIABLES]; /* empty where the query did not name it */
    uint8_t depth;
    uint64_t labels, growing, used;
};

static void resolve_term(struct scope *scope, struct form *form);
static void resolve_formula(struct scope *scope, struct form *form);

static uint8_t find(const struct scope *scope, const struct form *word)
{
    for (uint8_t slot = 0; word->kind == FORM_WORD && slot < scope->depth; slot++)
        if (text_equal(scope->names[slot], word->text))
            return slot;
    return NO_SLOT;
}

static bool is_label_variable(const struct scope *scope, const struct form *form)
{
    uint8_t slot = find(scope, form);
    return scope->labels & SLOT_BIT(slot);
}

static uint8_t bind(struct scope *scope, const struct form *word, bool named)
{
    if (named && find(scope, word) != NO_SLOT)
        syntax_fail(scope->syntax, word->offset, "'%.*s' is a variable already; choose another name",
                    QUOTED(word->text));
    if (scope->depth == QUERY_MAX_VARIABLES)
        syntax_fail(scope->syntax, word->offset, "more than the limit of %d variables are in scope here",
                    QUERY_MAX_VARIABLES);
    uint64_t others = ~SLOT_BIT(scope->depth);
    scope->labels &= others;
    scope->growing &= others;
    scope->used &= others;
    scope->names[scope->depth] = named && !text_equal(word->text, TEXT("_")) ? word->text : TEXT("");
    return scope->depth++;
}

/* Gathers what the parts read, less the variables that have left the scope. */
static void seal(const struct scope *scope, struct form *form)
{
    const struct form *parts[] = {form->label, form->left, form->right};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (const struct form *part = parts[i]; part; part = part->next)
            form->free |= part->free;
    if (scope->depth < QUERY_MAX_VARIABLES)
        form->free &= SLOT_BIT(scope->depth) - 1;
    form->growing = form->free & scope->growing;
}

static void use(struct scope *scope, struct form *form, uint8_t slot)
{
    form->kind = FORM_VARIABLE;
    form->slot = slot;
    scope->used |= form->free = SLOT_BIT(slot);
    seal(scope, form);
}

static void resolve_variable(struct scope *scope, struct form *word, bool label)
{
    uint8_t slot = find(scope, word);
    if (slot == NO_SLOT) {
        struct suggestion suggestion = suggestion_for(word->text);
        suggestion_offer(&suggestion, TEXT("All"));
        for (uint8_t other = 0; other < scope->depth; other++)
            suggestion_offer(&suggestion, scope->names[other]);
        if (suggestion.best.length > 2)
            syntax_fail(scope->syntax, word->offset, "unknown variable '%.*s'; did you mean %.*s?", QUOTED(word->text),
                        QUOTED(suggestion.best));
        syntax_fail(scope->syntax, word->offset, "unknown variable '%.*s'; a %s goes in double quotes: \"%.*s\"",
                    QUOTED(word->text), label ? "label" : "vertex's name", QUOTED(word->text));
    }
    if (is_label_variable(scope, word) != label)
        syntax_fail(scope->syntax, word->offset, "'%.*s' is a %s, but a %s is needed here", QUOTED(word->text),
                    label ? "set" : "label", label ? "label" : "set");
    use(scope, word, slot);
}

static void resolve_label(struct scope *scope, struct form *form)
{
    if (form->kind == FORM_WORD) {
        resolve_variable(scope, form, true);
    } else if (form->kind == FORM_STRING) {
        form->kind = FORM_CONSTANT;
        form->constant = graph_label(scope->syntax->graph, form->text);
    } else {
        syntax_fail(scope->syntax, form->offset, "a label is needed here: a string, or a label's variable");
    }
}

static void resolve_item(struct scope *scope, struct form *item)
{
    if (item->label)
        resolve_label(scope, item->label);
    resolve_term(scope, item->left);
    seal(scope, item);
}

/* Leaves its variables in scope. */
static void resolve_generator(struct scope *scope, struct form *form)
{
    struct form *variable = form->left, *label = form->label;
    form->kind = FORM_GENERATOR;
    form->left = form->right;
    form->right = NULL;
    resolve_term(scope, form->left);
    if (label && label->kind == FORM_WORD) {
        if (text_is_among(label->text, "fst snd"))
            syntax_fail(scope->syntax, label->offset,
                        "this would be a variable for any label; for that part of a pair write \"%.*s\"",
                        TEXT_ARGS(label->text));
        form->label = NULL;
    } else if (label) {
        resolve_label(scope, label);
    }
    seal(scope, form);
    if (label && !form->label) {
        form->label_slot = bind(scope, label, true);
        scope->labels |= SLOT_BIT(form->label_slot);
    }
    form->slot = bind(scope, variable, true);
}

/* Once all that is in their scope has been resolved. */
static void finish_generators(const struct scope *scope, struct form *steps)
{
    for (struct form *step = steps; step; step = step->next) {
        if (step->kind != FORM_GENERATOR)
            continue;
        step->label_used = scope->used & SLOT_BIT(step->label_slot);
        index_hint_choose(step);
    }
}

/* Appends the parts that must all hold, and returns the list's new end. */
static struct form **add_conjuncts(struct scope *scope, struct form **end, struct form *formula, bool negated)
{
    formula->next = NULL;
    if (formula->kind == FORM_NOT)
        return add_conjuncts(scope, end, formula->left, !negated);
    if (formula->kind != (negated ? FORM_OR : FORM_AND)) {
        *end = negated ? syntax_make(scope->syntax, FORM_NOT, formula->offset, formula) : formula;
        return &(*end)->next;
    }
    for (struct form *part = formula->left, *next; part; part = next) {
        next = part->next;
        end = add_conjuncts(scope, end, part, negated);
    }
    return end;
}

/* Generators that the item does not read need succeed only once. */
static void fold_unread_generators(struct scope *scope, struct form *comprehension)
{
    struct form *before = NULL;
    for (struct form *step = comprehension->left; step->next; step = step->next) {
        struct form *next = step->next;
        if (next->kind != FORM_GENERATOR)
            continue;
        if (comprehension->right->free & (SLOT_BIT(next->slot) | SLOT_BIT(next->label_slot)))
            before = NULL;
        else if (!before)
            before = step;
    }
    if (!before)
        return;
    struct form *exists = syntax_make(scope->syntax, FORM_EXISTS, before->next->offset, before->next);
    before->next = exists;
    scope->depth = LESSER(exists->left->slot, exists->left->label_slot);
    seal(scope, exists);
}

static void resolve_comprehension(struct scope *scope, struct form *form)
{
    uint8_t depth = scope->depth;
    add_conjuncts(scope, &form->left, form->left, false);
    for (struct form *step = form->left; step; step = step->next) {
        bool first = step == form->left;
        if (step->kind == FORM_IN && !step->by_name && step->left->kind == FORM_WORD &&
            (first || find(scope, step->left) == NO_SLOT))
            resolve_generator(scope, step);
        else if (first)
            syntax_fail(scope->syntax, step->offset,
                        "after '|' comes `l: x in s`, then '&' and any tests; put tests with 'or' in parentheses");
        else
            resolve_formula(scope, step);
    }
    resolve_item(scope, form->right);
    finish_generators(scope, form->left);
    fold_unread_generators(scope, form);
    scope->depth = depth;
}

static void resolve_let(struct scope *scope, struct form *form, void (*resolve_body)(struct scope *, struct form *))
{
    resolve_term(scope, form->left);
    form->slot = bind(scope, form->label, true);
    form->label = NULL;
    resolve_body(scope, form->right);
    scope->depth--;
}

static void resolve_list(struct scope *scope, struct form *form, void (*resolve)(struct scope *, struct form *))
{
    for (struct form *part = form->left; part; part = part->next)
        resolve(scope, part);
    if (form->right)
        resolve(scope, form->right);
}

/* Here alone, a word that is no label's variable is a label. */
static void resolve_listed_item(struct scope *scope, struct form *item)
{
    if (item->label && !is_label_variable(scope, item->label))
        item->label->kind = FORM_STRING;
    resolve_item(scope, item);
}

static void resolve_term(struct scope *scope, struct form *form)
{
    struct graph *graph = scope->syntax->graph;
    switch (form->kind) {
    case FORM_WORD:
        resolve_variable(scope, form, false);
        break;
    case FORM_STRING:
        form->kind = FORM_CONSTANT;
        form->constant = graph_vertex(graph, form->text);
        PUSH(graph->budget, &scope->syntax->vertices, form->constant);
        break;
    case FORM_LET:
        resolve_let(scope, form, resolve_term);
        break;
    case FORM_SET:
        resolve_list(scope, form, resolve_listed_item);
        break;
    case FORM_COMPREHENSION:
        resolve_comprehension(scope, form);
        break;
    case FORM_FIX:
        form->slot = bind(scope, form->label, true);
        form->label = NULL;
        scope->growing |= SLOT_BIT(form->slot);
        resolve_list(scope, form, resolve_term);
        scope->depth--;
        break;
    case FORM_ALL:
    case FORM_PLUS:
    case FORM_UNION:
    case FORM_CLOSURE:
    case FORM_LOCAL_CLOSURE:
    case FORM_DECORATION:
        resolve_list(scope, form, resolve_term);
        break;
    default:
        syntax_fail(scope->syntax, form->offset, "this is true or false, but a set is needed here");
    }
    seal(scope, form);
}

static unsigned depth_read(const struct form *form)
{
    return form->free ? 64 - (unsigned)__builtin_clzll(form->free) : 0;
}

static void resolve_membership(struct scope *scope, struct form *form)
{
    struct form *element = form->left, *set = form->right, *label = form->label;
    if (label && label->kind == FORM_WORD && text_equal(label->text, TEXT("_")))
        label = NULL;
    if (label)
        resolve_label(scope, label);
    resolve_term(scope, set);
    struct form *generator = syntax_make(scope->syntax, FORM_GENERATOR, form->offset, set);
    generator->label = label;
    seal(scope, generator);
    generator->slot = bind(scope, element, false);
    resolve_term(scope, element);
    form->label = NULL;
    if (!label && set->kind == FORM_CLOSURE && depth_read(element) < depth_read(set)) {
        form->kind = FORM_REACHES;
        form->right = set->left;
    } else {
        struct form *match = generator->next = syntax_make(scope->syntax, FORM_EQUAL, form->offset, NULL);
        match->by_name = form->by_name;
        match->left = syntax_make(scope->syntax, FORM_VARIABLE, form->offset, NULL);
        match->right = element;
        use(scope, match->left, generator->slot);
        seal(scope, match);
        finish_generators(scope, generator);
        form->kind = FORM_EXISTS;
        form->left = generator;
        form->right = NULL;
    }
    scope->depth--;
}

static void resolve_quantifier(struct scope *scope, struct form *form)
{
    uint8_t depth = scope->depth;
    bool universal = form->kind == FORM_FORALL;
    struct form *generator = form->left;
    resolve_generator(scope, generator);
    if (form->right)
        add_conjuncts(scope, &generator->next, form->right, universal);
    form->right = NULL;
    for (struct form *step = generator->next; step; step = step->next)
        resolve_formula(scope, step);
    finish_generators(scope, generator);
    scope->depth = depth;
    if (!universal)
        return;
    form->kind = FORM_NOT;
    form->left = syntax_make(scope->syntax, FORM_EXISTS, form->offset, generator);
    seal(scope, form->left);
}

static void resolve_formula(struct scope *scope, struct form *form)
{
    switch (form->kind) {
    case FORM_LET:
        resolve_let(scope, form, resolve_formula);
        break;
    case FORM_IN:
        resolve_membership(scope, form);
        break;
    case FORM_EXISTS:
    case FORM_FORALL:
        resolve_quantifier(scope, form);
        break;
    case FORM_AND:
    case FORM_OR:
    case FORM_NOT:
        resolve_list(scope, form, resolve_formula);
        break;
    case FORM_EQUAL:
        if (is_label_variable(scope, form->left) || is_label_variable(scope, form->right))
            form->kind = FORM_SAME_LABEL;
        resolve_list(scope, form, form->kind == FORM_EQUAL ? resolve_term : resolve_label);
        break;
    case FORM_OCCUR:
        resolve_label(scope, form->left);
        form->by_name = form->right->kind != FORM_STRING && !is_label_variable(scope, form->right);
        (form->by_name ? resolve_term : resolve_label)(scope, form->right);
        break;
    case FORM_LOCAL:
        resolve_list(scope, form, resolve_term);
        break;
    default:
        resolve_term(scope, form);
        syntax_fail(scope->syntax, form->offset, "this is a set, but a test is needed here, such as `x in s`");
    }
    seal(scope, form);
}

void syntax_resolve(struct syntax *syntax)
{
    const struct form *body = syntax->root;
    while (body->kind == FORM_LET)
        body = body->right;
    syntax->is_formula = body->kind == FORM_IN || body->kind == FORM_FORALL || body->kind >= FORM_EXISTS;
    (syntax->is_formula ? resolve_formula : resolve_term)(&(struct scope){syntax}, syntax->root);
}
