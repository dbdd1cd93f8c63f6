#include "ctl/registry/rule_index.h"

#include "base/events/chain.h"
#include "base/id_table.h"
#include "ctl/registry/failure.h"
#include "matcher/expr/code.h"

#include <stdlib.h>

struct full_name {
    struct text name, owner;
};

uint64_t rule_type_bits(struct text type)
{
    uint64_t hash = hash_text(type), bits = 0;
    for (int i = 0; i < 4; i++, hash /= 64)
        bits |= (uint64_t)1 << hash % 64;
    return bits;
}

static uint64_t table_bits(const struct program *program, struct program_list list)
{
    uint64_t bits = 0;
    const struct expr *node = program_first(program, list);
    for (uint32_t i = 0; i < list.count; i++)
        for (const struct expr *end = expr_next(node); node < end; node = code_step(node))
            bits |= node->op == EXPR_TABLE ? rule_type_bits(expr_text(node)) : 0;
    return bits;
}

struct rule_digest rule_digest_of(const struct program *program)
{
    struct rule_digest digest = {.hash = hash_bytes(program, program->size),
                                 .kind = program->kind,
                                 .has_state = program_has_state(program),
                                 .has_deadlines = program_has_deadlines(program),
                                 .only_emits = program->emit_only};
    digest.reach = nanos_add(GREATER(GREATER(program->within, program->session), 0), GREATER(program->suppress, 0));
    if (program_is_counted(program, 0) && program_has_deadlines(program))
        digest.reach = nanos_add(digest.reach, program->within); /* a span before the match, and another after */
    for (unsigned variable = 0; variable < program->variable_count; variable++)
        digest.type_bits |= rule_type_bits(program_type(program, variable));
    if (program->emit.count)
        digest.type_bits |= rule_type_bits(program_emitted_type(program));
    digest.type_bits |= table_bits(program, program->where) | table_bits(program, program->having) |
                        table_bits(program, program->group_by) | table_bits(program, program->items);
    digest.is_disabled = text_equal(program_type(program, 0), TEXT(STAND_IN_TYPE));
    for (enum rule_kind kind = 0; digest.is_disabled && kind <= RULE_COUNTED; kind++)
        if (text_equal(program_variable_name(program, 0), text_of(rule_kind_name(kind))))
            digest.kind = kind;
    return digest;
}

static uint64_t hash_name(struct text name, struct text owner)
{
    return hash_combine(hash_text(owner), hash_text(name));
}

static bool has_name(const void *rule, const void *key)
{
    const struct full_name *wanted = key;
    return text_equal(rule_name(rule), wanted->name) && text_equal(rule_owner(rule), wanted->owner);
}

bool rule_index_add(struct rule_index *index, struct rule *rule)
{
    if (!id_table_add(&index->by_id, rule))
        return false;
    if (table_add(&index->by_name, hash_name(rule_name(rule), rule_owner(rule)), rule))
        return true;
    id_table_remove(&index->by_id, rule);
    return false;
}

struct rule *rule_index_create(struct rule_index *index, uint64_t id, struct text name, struct text owner)
{
    struct rule *rule = malloc(sizeof *rule + name.length + owner.length);
    if (!rule)
        return NULL;
    *rule = (struct rule){.id = id, .name_length = (uint16_t)name.length, .owner_length = (uint16_t)owner.length};
    struct buffer text = buffer_fixed(rule->text, name.length + owner.length);
    buffer_add_text(&text, name);
    buffer_add_text(&text, owner);
    if (rule_index_add(index, rule))
        return rule;
    free(rule);
    return NULL;
}

static void remove_labels(struct rule_index *index, const struct rule *rule)
{
    struct rule_labels *labels = id_table_find(&index->labels, rule->id);
    if (labels)
        id_table_remove(&index->labels, labels);
    free(labels);
}

bool rule_index_set_labels(struct rule_index *index, const struct rule *rule, const struct program *program)
{
    const struct expr *bytes = program_first(program, program->labels);
    remove_labels(index, rule);
    if (!bytes)
        return true;
    struct rule_labels *labels = malloc(sizeof *labels + expr_size(bytes) + labels_room(bytes));
    if (!labels)
        return false;
    labels->id = rule->id;
    labels->object = labels_read(memcpy(labels->bytes, bytes, expr_size(bytes)), labels->bytes + bytes->words);
    if (id_table_add(&index->labels, labels))
        return true;
    free(labels);
    return false;
}

const struct value *rule_index_labels(const struct rule_index *index, const struct rule *rule)
{
    const struct rule_labels *labels = id_table_find(&index->labels, rule->id);
    return labels ? labels->object : NULL;
}

static void remove_link(struct rule_index *index, const struct rule *rule)
{
    struct rule_link *link = id_table_find(&index->links, rule->id);
    if (!link)
        return;
    id_table_remove(&index->links, link);
    free(link->link);
    free(link);
}

bool rule_index_set_link(struct rule_index *index, const struct rule *rule, const struct program *program)
{
    remove_link(index, rule);
    if (!program->emit.count)
        return true;
    struct chain_link borrowing = program_chain_link(program, rule_name(rule)), *copy = chain_link_copy(&borrowing);
    struct rule_link *link = malloc(sizeof *link);
    if (link)
        *link = (struct rule_link){rule->id, copy};
    if (copy && link && id_table_add(&index->links, link))
        return true;
    free(copy);
    free(link);
    return false;
}

const struct chain_link *rule_index_link(const struct rule_index *index, const struct rule *rule)
{
    const struct rule_link *link = id_table_find(&index->links, rule->id);
    return link ? link->link : NULL;
}

void rule_index_remove(struct rule_index *index, struct rule *rule)
{
    remove_link(index, rule);
    remove_labels(index, rule);
    id_table_remove(&index->by_id, rule);
    table_remove(&index->by_name, hash_name(rule_name(rule), rule_owner(rule)), rule);
}

void rule_index_free(struct rule_index *index)
{
    id_table_free_all(&index->by_id);
    id_table_free_all(&index->labels);
    const struct rule_link *link;
    TABLE_EACH (link, &index->links)
        free(link->link);
    id_table_free_all(&index->links);
    table_free(&index->by_name);
}

bool rule_index_add_copy(struct rule_index *index, const struct rule *rule)
{
    struct rule *copy = rule_index_create(index, rule->id, rule_name(rule), rule_owner(rule));
    if (copy)
        memcpy(copy, rule, offsetof(struct rule, text));
    return copy;
}

void rule_index_forget(struct rule_index *index)
{
    table_free(&index->by_id);
    table_free(&index->by_name);
}

struct rule *rule_index_find(const struct rule_index *index, struct text name, struct text owner)
{
    return table_find(&index->by_name, hash_name(name, owner), has_name, &(struct full_name){name, owner});
}

struct rule *rule_index_find_id(const struct rule_index *index, uint64_t id)
{
    return id_table_find(&index->by_id, id);
}

static const struct rule *find_of_any_owner(const struct rule_index *index, struct text name)
{
    const struct rule *rule;
    TABLE_EACH (rule, &index->by_id)
        if (text_equal(rule_name(rule), name))
            return rule;
    return NULL;
}

struct rule *rule_index_require(const struct rule_index *index, struct text name, struct text owner,
                                struct error *error)
{
    struct rule *rule = rule_index_find(index, name, owner);
    const struct rule *namesake = rule || owner.length ? NULL : find_of_any_owner(index, name);
    if (namesake)
        error_format(error, FAILURE_NOT_FOUND, "the rule '%.*s' is private to agent %.*s; name the agent with --owner",
                     BRIEFLY(name), BRIEFLY(rule_owner(namesake)));
    else if (!rule && owner.length)
        error_format(error, FAILURE_NOT_FOUND, "agent %.*s has no rule named '%.*s'", BRIEFLY(owner), BRIEFLY(name));
    else if (!rule)
        error_format(error, FAILURE_NOT_FOUND,
                     "there is no rule named '%.*s'; list the rules with `trawlctl rule list`", BRIEFLY(name));
    return rule;
}

int rule_id_compare(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}
