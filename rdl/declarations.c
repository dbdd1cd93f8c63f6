#include "rdl/declarations.h"

#include "rdl/suggest.h"

#include <stdlib.h>

enum progress {
    WAITING,
    DECLARING,
    DECLARED,
    FAILED
};

struct pending {
    struct pending *next;
    struct declaration_syntax syntax;
    enum progress progress;
    struct field fields[];
};

struct declarer {
    struct declarations *declarations;
    const struct rdl_options *options;
    struct diagnostics *diagnostics;
    struct catalog *catalog; /* NULL once it has refused a declaration */
};

static bool answers_to(const void *item, const void *key)
{
    const struct declaration_source *source = &((const struct pending *)item)->syntax.source;
    return text_equal(source->name, *(const struct text *)key) || text_equal(source->alias, *(const struct text *)key);
}

static struct pending *find_pending(const struct declarations *declarations, struct text name)
{
    return table_find(&declarations->by_name, hash_text(name), answers_to, &name);
}

static struct pending *find_pending_table(const struct declarations *declarations, struct text name)
{
    return table_find(&declarations->tables, hash_text(name), answers_to, &name);
}

uint32_t declarations_start_of(const struct declarations *declarations, struct text name)
{
    const struct pending *pending = find_pending(declarations, name);
    return pending ? pending->syntax.name_start : 0;
}

static bool index_name(struct declarations *declarations, struct pending *pending, struct text name)
{
    struct table *index = pending->syntax.source.table ? &declarations->tables : &declarations->by_name;
    return !name.length || table_find(index, hash_text(name), answers_to, &name) ||
           table_add(index, hash_text(name), pending);
}

void declarations_add(struct declarations *declarations, const struct declaration_syntax *syntax, bool broken,
                      struct diagnostics *diagnostics)
{
    size_t fields_size = syntax->source.field_count * sizeof(struct field);
    struct pending *pending = malloc(sizeof *pending + fields_size);
    if (!pending) {
        report_no_memory(diagnostics);
        return;
    }
    *pending = (struct pending){.syntax = *syntax, .progress = broken ? FAILED : WAITING};
    if (fields_size)
        memcpy(pending->fields, syntax->source.fields, fields_size);
    pending->syntax.source.fields = pending->fields;
    *(declarations->last ? &declarations->last->next : &declarations->first) = pending;
    declarations->last = pending;
    declarations->count++;
    if (!index_name(declarations, pending, syntax->source.name) ||
        !index_name(declarations, pending, syntax->source.alias))
        report_no_memory(diagnostics);
}

static bool report_unknown_parent(const struct declarer *declarer, const struct pending *child)
{
    const struct declaration_syntax *syntax = &child->syntax;
    struct suggestion near = suggestion_for(syntax->source.parent);
    for (size_t i = 0; i < catalog_count(declarer->catalog); i++)
        if (!catalog_at(declarer->catalog, i)->layout && !catalog_at(declarer->catalog, i)->source.table)
            suggestion_offer(&near, catalog_at(declarer->catalog, i)->source.name);
    for (const struct pending *other = declarer->declarations->first; other; other = other->next)
        if (other != child && !other->syntax.source.table)
            suggestion_offer(&near, other->syntax.source.name);
    if (near.best.length)
        return report(declarer->diagnostics, syntax->parent_start,
                      "the type '%.*s' is not declared; did you mean '%.*s'?", QUOTED(near.written), QUOTED(near.best));
    return report(declarer->diagnostics, syntax->parent_start, "the type '%.*s' is not declared; add: event %.*s (...)",
                  QUOTED(near.written), QUOTED(near.written));
}

static bool report_conflict(const struct declarer *declarer, const struct pending *pending,
                            const struct declaration *old, const char *advice)
{
    struct buffer written = {0};
    rdl_write_declaration(&written, old);
    diagnostics_add(declarer->diagnostics, pending->syntax.name_start,
                    "'%.*s' is already declared differently; %s. It was: %s", QUOTED(old->source.name), advice,
                    buffer_string(&written));
    buffer_free(&written);
    return false;
}

static bool add_to_catalog(struct declarer *declarer, struct pending *pending)
{
    struct declaration_source source = pending->syntax.source;
    if (source.parent.length) {
        const struct declaration *parent = catalog_find(declarer->catalog, source.parent);
        if (!parent)
            return report_unknown_parent(declarer, pending);
        source.parent = parent->source.name;
    }
    const struct declaration *old = (source.table ? catalog_find_table : catalog_find)(declarer->catalog, source.name);
    if (old && text_equal(old->source.name, source.name) && !declaration_source_equal(&old->source, &source)) {
        if ((source.table ? find_pending_table : find_pending)(declarer->declarations, source.name) != pending)
            return report_conflict(declarer, pending, old, "keep one declaration");
        if (!declarer->options->replace_types)
            return report_conflict(declarer, pending, old, declarations_conflict_advice(declarer->options));
    }
    struct error error;
    if (catalog_declare(declarer->catalog, &source, &error))
        return true;
    catalog_free(declarer->catalog);
    declarer->catalog = NULL;
    return report(declarer->diagnostics, pending->syntax.name_start, "%s", error.message);
}

static bool declare(struct declarer *declarer, struct pending *pending, unsigned descendants);

static bool declare_parent(struct declarer *declarer, const struct pending *child, unsigned descendants)
{
    const struct declaration_syntax *syntax = &child->syntax;
    struct pending *parent =
        syntax->source.parent.length ? find_pending(declarer->declarations, syntax->source.parent) : NULL;
    if (!parent)
        return true;
    if (parent->progress == DECLARING)
        return report(declarer->diagnostics, syntax->parent_start, "'%.*s' would extend itself; remove this 'extends'",
                      QUOTED(syntax->source.name));
    if (descendants == TYPE_MAX_ANCESTORS)
        return report(declarer->diagnostics, syntax->parent_start,
                      "this gives a type more than the limit of %d ancestors", TYPE_MAX_ANCESTORS);
    return declare(declarer, parent, descendants + 1);
}

static bool declare(struct declarer *declarer, struct pending *pending, unsigned descendants)
{
    if (pending->progress == WAITING) {
        pending->progress = DECLARING;
        bool declared = declare_parent(declarer, pending, descendants) && add_to_catalog(declarer, pending);
        pending->progress = declared ? DECLARED : FAILED;
    }
    return pending->progress == DECLARED;
}

struct catalog *declarations_apply(struct declarations *declarations, const struct rdl_options *options,
                                   struct diagnostics *diagnostics)
{
    struct error error;
    struct declarer declarer = {declarations, options, diagnostics, catalog_copy(options->known, &error)};
    if (!declarer.catalog)
        report_no_memory(diagnostics);
    bool sound = true;
    for (struct pending *pending = declarations->first;
         pending && declarer.catalog && !diagnostics_closed(diagnostics, UINT32_MAX); pending = pending->next)
        sound &= declare(&declarer, pending, 0);
    if (sound)
        return declarer.catalog;
    catalog_free(declarer.catalog);
    return NULL;
}

void declarations_free(struct declarations *declarations)
{
    for (struct pending *pending = declarations->first, *next; pending; pending = next) {
        next = pending->next;
        free(pending);
    }
    table_free(&declarations->by_name);
    table_free(&declarations->tables);
}
