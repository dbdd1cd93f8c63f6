#include "ctl/registry/rule_index.h"

#include "ctl/registry/failure.h"

#include <stdlib.h>

struct full_name {
    struct text name, owner;
};

struct rule *rule_create(uint64_t id, struct text name, struct text owner)
{
    struct rule *rule = malloc(sizeof *rule + name.length + owner.length);
    if (!rule)
        return NULL;
    *rule = (struct rule){.id = id, .name_length = (uint16_t)name.length, .owner_length = (uint16_t)owner.length};
    struct buffer text = buffer_fixed(rule->text, name.length + owner.length);
    buffer_add_text(&text, name);
    buffer_add_text(&text, owner);
    return rule;
}

uint64_t rule_type_bits(struct text type)
{
    uint64_t hash = hash_text(type), bits = 0;
    for (int i = 0; i < 4; i++, hash /= 64)
        bits |= (uint64_t)1 << hash % 64;
    return bits;
}

struct rule_digest rule_digest_of(const struct program *program)
{
    struct rule_digest digest = {
        .hash = hash_bytes(program, program->size), .kind = program->kind, .has_state = program_has_state(program)};
    digest.reach = nanos_add(GREATER(program->within, 0), GREATER(program->suppress, 0));
    for (unsigned variable = 0; variable < program->variable_count; variable++)
        digest.type_bits |= rule_type_bits(program_type(program, variable));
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

static bool has_id(const void *rule, const void *id)
{
    return ((const struct rule *)rule)->id == *(const uint64_t *)id;
}

bool rulebook_add(struct rulebook *book, struct rule *rule)
{
    if (!table_add(&book->by_id, hash_word(rule->id), rule))
        return false;
    if (table_add(&book->by_name, hash_name(rule_name(rule), rule_owner(rule)), rule))
        return true;
    table_remove(&book->by_id, hash_word(rule->id), rule);
    return false;
}

struct rule *rulebook_create(struct rulebook *book, uint64_t id, struct text name, struct text owner)
{
    struct rule *rule = rule_create(id, name, owner);
    if (rule && rulebook_add(book, rule))
        return rule;
    free(rule);
    return NULL;
}

void rulebook_remove(struct rulebook *book, struct rule *rule)
{
    table_remove(&book->by_id, hash_word(rule->id), rule);
    table_remove(&book->by_name, hash_name(rule_name(rule), rule_owner(rule)), rule);
}

void rulebook_free(struct rulebook *book)
{
    struct rule *rule;
    TABLE_EACH (rule, &book->by_id)
        free(rule);
    rulebook_forget(book);
}

bool rulebook_add_copy(struct rulebook *book, const struct rule *rule)
{
    size_t size = sizeof *rule + rule->name_length + rule->owner_length;
    struct rule *copy = malloc(size);
    if (copy && rulebook_add(book, memcpy(copy, rule, size)))
        return true;
    free(copy);
    return false;
}

void rulebook_forget(struct rulebook *book)
{
    table_free(&book->by_id);
    table_free(&book->by_name);
    *book = (struct rulebook){0};
}

struct rule *rulebook_find(const struct rulebook *book, struct text name, struct text owner)
{
    return table_find(&book->by_name, hash_name(name, owner), has_name, &(struct full_name){name, owner});
}

struct rule *rulebook_find_id(const struct rulebook *book, uint64_t id)
{
    return table_find(&book->by_id, hash_word(id), has_id, &id);
}

static const struct rule *find_of_any_owner(const struct rulebook *book, struct text name)
{
    const struct rule *rule;
    TABLE_EACH (rule, &book->by_id)
        if (text_equal(rule_name(rule), name))
            return rule;
    return NULL;
}

struct rule *rulebook_require(const struct rulebook *book, struct text name, struct text owner, struct error *error)
{
    struct rule *rule = rulebook_find(book, name, owner);
    const struct rule *namesake = rule || owner.length ? NULL : find_of_any_owner(book, name);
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
