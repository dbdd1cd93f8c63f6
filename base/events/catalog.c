#include "base/events/catalog.h"

#include "base/alloc.h"
#include "base/bounds.h"
#include "base/events/fixed_layout.h"
#include "base/hash.h"
#include "base/table.h"
#include "base/vector.h"

/* A declaration, and what only the catalog knows of it. */
struct version {
    struct declaration declaration;
    struct version *previous, *first; /* of its name */
    struct version *first_child, *next_sibling;
};

struct catalog {
    VECTOR(struct declaration *) versions;
    struct table by_name; /* current versions, under their names and aliases */
    struct table by_fingerprint;
    struct table layouts, tables; /* current versions */
    struct table bindings;        /* struct binding, by the type's name */
    bool is_rebuilding;           /* so `current` only leads to the next version */
};

/* The messages of the current layouts that are named for one type. */
struct binding {
    struct text name;
    struct table messages;
};

static struct version *version_of(const struct declaration *declaration)
{
    return (struct version *)declaration;
}

static inline bool has_name(const void *item, const void *key)
{
    const struct declaration_source *source = &((const struct declaration *)item)->source;
    const struct text *name = key;
    return text_equal(source->name, *name) || (source->alias.length && text_equal(source->alias, *name));
}

static bool has_fingerprint(const void *item, const void *key)
{
    return ((const struct declaration *)item)->fingerprint == *(const uint32_t *)key;
}

const struct declaration *catalog_find(const struct catalog *catalog, struct text name)
{
    return catalog ? table_find(&catalog->by_name, hash_text(name), has_name, &name) : NULL;
}

const struct declaration *catalog_find_layout(const struct catalog *catalog, struct text name)
{
    return catalog ? table_find(&catalog->layouts, hash_text(name), has_name, &name) : NULL;
}

const struct declaration *catalog_find_table(const struct catalog *catalog, struct text name)
{
    const struct declaration *table = catalog ? table_find(&catalog->tables, hash_text(name), has_name, &name) : NULL;
    return table && table->source.table != TABLE_DROPPED ? table : NULL;
}

const struct declaration *catalog_find_first_table(const struct catalog *catalog, struct text name)
{
    const struct declaration *table = catalog ? table_find(&catalog->tables, hash_text(name), has_name, &name) : NULL;
    return table ? &version_of(table)->first->declaration : NULL;
}

const struct declaration *catalog_find_fingerprint(const struct catalog *catalog, uint32_t fingerprint)
{
    return catalog ? table_find(&catalog->by_fingerprint, fingerprint, has_fingerprint, &fingerprint) : NULL;
}

size_t catalog_count(const struct catalog *catalog)
{
    return catalog ? catalog->versions.count : 0;
}

const struct declaration *catalog_at(const struct catalog *catalog, size_t index)
{
    return catalog->versions.items[index];
}

static uint32_t crc_add(uint32_t crc, struct text text)
{
    for (size_t i = 0; i < text.length; i++) {
        crc ^= (unsigned char)text.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return crc;
}

static uint32_t fingerprint_of(const struct declaration *type)
{
    uint32_t crc = crc_add(crc_add(UINT32_MAX, type->source.name), TEXT("("));
    for (uint32_t i = 0; i < type->field_count; i++) {
        crc = crc_add(crc_add(crc, i ? TEXT(",") : TEXT("")), type->fields[i].name);
        crc = crc_add(crc_add(crc, TEXT(" ")), text_of(field_kind_name(type->fields[i].kind)));
    }
    return ~crc_add(crc, TEXT(")"));
}

/* Copies with a NUL after it. */
static struct text keep_text(struct text text, char **room)
{
    struct text kept = {*room, text.length};
    if (text.length)
        memcpy(*room, text.data, text.length);
    *room += text.length + 1;
    return kept;
}

static struct declaration *declaration_create(const struct declaration_source *source, const struct declaration *parent)
{
    uint32_t inherited = parent ? parent->field_count : 0, count = inherited + source->field_count;
    struct text parent_name = parent ? parent->source.name : TEXT("");
    size_t text_size = source->name.length + source->alias.length + parent_name.length + source->layout.length + 4;
    for (uint32_t i = 0; i < source->field_count; i++)
        text_size += source->fields[i].name.length + 1;
    struct declaration *type = calloc(1, sizeof(struct version) + count * sizeof(struct field) + text_size);
    if (!type)
        return NULL;

    struct field *fields = (struct field *)(version_of(type) + 1);
    char *room = (char *)(fields + count);
    for (uint32_t i = 0; i < inherited; i++)
        fields[i] = parent->fields[i];
    for (uint32_t i = 0; i < source->field_count; i++)
        fields[inherited + i] = (struct field){keep_text(source->fields[i].name, &room), source->fields[i].kind};
    type->source.name = keep_text(source->name, &room);
    type->source.alias = keep_text(source->alias, &room);
    type->source.parent = keep_text(parent_name, &room);
    type->source.layout = keep_text(source->layout, &room);
    type->source.fields = fields + inherited;
    type->source.field_count = source->field_count;
    type->source.table = source->table;
    type->fields = fields;
    type->field_count = count;
    type->parent = parent;
    type->current = type;
    type->fingerprint = fingerprint_of(type);
    return type;
}

static bool check_names(const struct catalog *catalog, const struct declaration_source *source, struct error *error)
{
    const struct text names[] = {source->name, source->alias};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct declaration *owner = names[i].length ? catalog_find(catalog, names[i]) : NULL;
        if (!source->layout.length && catalog_find_layout(catalog, names[i]))
            return error_set(error, "'%.*s' already names a layout; choose another name", TEXT_ARGS(names[i]));
        if (owner && (source->layout.length || !text_equal(owner->source.name, source->name)))
            return error_set(error, "'%.*s' already names the type '%.*s'; choose another name", TEXT_ARGS(names[i]),
                             TEXT_ARGS(owner->source.name));
    }
    return true;
}

static bool check_version(const struct catalog *catalog, const struct declaration *type, struct error *error)
{
    struct text name = type->source.name;
    unsigned ancestors = 0;
    for (const struct declaration *above = type->parent; above; above = above->parent, ancestors++)
        if (text_equal(above->source.name, name))
            return error_set(error, "'%.*s' would extend itself", TEXT_ARGS(name));
    if (ancestors > TYPE_MAX_ANCESTORS)
        return error_set(error, "'%.*s' has more than the limit of %d ancestors", TEXT_ARGS(name), TYPE_MAX_ANCESTORS);
    if (type->field_count > EVENT_MAX_ATTRIBUTES)
        return error_set(error, "'%.*s' has more than the limit of %d attributes", TEXT_ARGS(name),
                         EVENT_MAX_ATTRIBUTES);
    uint32_t inherited = type->field_count - type->source.field_count;
    for (uint32_t i = inherited; i < type->field_count; i++) {
        int first = declaration_find_field(type, type->fields[i].name, 0);
        if (first != (int)i)
            return error_set(error, "'%.*s' already has the attribute '%.*s'%s; declare it once", TEXT_ARGS(name),
                             TEXT_ARGS(type->fields[i].name), first < (int)inherited ? " from its parent" : "");
    }
    const struct declaration *twin = catalog_find_fingerprint(catalog, type->fingerprint);
    if (twin && !(text_equal(twin->source.name, name) && twin->field_count == type->field_count &&
                  fields_equal(twin->fields, type->fields, type->field_count)))
        return error_set(error, "'%.*s' has the same binary fingerprint as '%.*s'; rename it or an attribute",
                         TEXT_ARGS(name), TEXT_ARGS(twin->source.name));
    return true;
}

/* Takes `type`, even when it fails. */
static bool append_version(struct catalog *catalog, struct declaration *type)
{
    type->index = (uint32_t)catalog->versions.count;
    if (VECTOR_ADD(&catalog->versions, type))
        return true;
    free(type);
    return false;
}

static void supersede(const struct catalog *catalog, struct declaration *newer, const struct declaration *old)
{
    newer->version = old ? old->version + 1 : 1;
    version_of(newer)->previous = version_of(old);
    version_of(newer)->first = old ? version_of(old)->first : version_of(newer);
    for (struct version *older = version_of(old); older; older = catalog->is_rebuilding ? NULL : older->previous)
        older->declaration.current = newer;
}

static bool binds(const void *binding, const void *name)
{
    return text_equal(((const struct binding *)binding)->name, *(const struct text *)name);
}

static struct binding *find_binding(const struct catalog *catalog, struct text name)
{
    return table_find(&catalog->bindings, hash_text(name), binds, &name);
}

static bool bind_message(struct catalog *catalog, struct fixed_message *message)
{
    fixed_message_bind(message, catalog_find(catalog, message->name));
    struct binding *binding = find_binding(catalog, message->name);
    if (!binding) {
        if (!(binding = calloc(1, sizeof *binding)) ||
            !table_add(&catalog->bindings, hash_text(message->name), binding)) {
            free(binding);
            return false;
        }
        binding->name = message->name;
    }
    return table_add(&binding->messages, hash_word((uintptr_t)message), message);
}

static bool make_current(struct catalog *catalog, struct declaration *type, const struct declaration *old)
{
    supersede(catalog, type, old);
    if (type->parent) {
        version_of(type)->next_sibling = version_of(type->parent)->first_child;
        version_of(type->parent)->first_child = version_of(type);
    }
    const struct binding *binding = find_binding(catalog, type->source.name);
    struct fixed_message *message;
    if (binding)
        TABLE_EACH (message, &binding->messages)
            fixed_message_bind(message, type);
    if (old) {
        table_remove(&catalog->by_name, hash_text(old->source.name), old);
        table_remove(&catalog->by_name, hash_text(old->source.alias), old);
    }
    const struct declaration *twin = catalog_find_fingerprint(catalog, type->fingerprint);
    if (twin)
        table_remove(&catalog->by_fingerprint, twin->fingerprint, twin);
    return table_add(&catalog->by_fingerprint, type->fingerprint, type) &&
           table_add(&catalog->by_name, hash_text(type->source.name), type) &&
           (!type->source.alias.length || table_add(&catalog->by_name, hash_text(type->source.alias), type));
}

/* Leaves the types that extend it as they are. */
static bool add_version(struct catalog *catalog, const struct declaration_source *source, struct error *error)
{
    const struct declaration *parent = source->parent.length ? catalog_find(catalog, source->parent) : NULL;
    if (source->parent.length && !parent)
        return error_set(error, "'%.*s' extends '%.*s', which is not declared", TEXT_ARGS(source->name),
                         TEXT_ARGS(source->parent));
    if (!check_names(catalog, source, error))
        return false;
    struct declaration *type = declaration_create(source, parent);
    if (!type)
        return error_no_memory(error);
    const struct declaration *old = catalog_find(catalog, source->name);
    if (old && old->parent == parent && declaration_source_equal(&old->source, &type->source)) {
        free(type);
        return true;
    }
    if (!append_version(catalog, type))
        return error_no_memory(error);
    return check_version(catalog, type, error) && (make_current(catalog, type, old) || error_no_memory(error));
}

/* Makes a layout or a table the current one of its name. */
static bool replace_in(struct catalog *catalog, struct table *current, struct declaration *entry,
                       const struct declaration *old, struct error *error)
{
    supersede(catalog, entry, old);
    if (old)
        table_remove(current, hash_text(old->source.name), old);
    return table_add(current, hash_text(entry->source.name), entry) || error_no_memory(error);
}

static bool add_layout(struct catalog *catalog, const struct declaration_source *source, struct error *error)
{
    const struct declaration *old = catalog_find_layout(catalog, source->name);
    if (old && text_equal(old->source.layout, source->layout))
        return true;
    if (!check_names(catalog, source, error))
        return false;
    struct declaration *entry =
        declaration_create(&(struct declaration_source){source->name, .layout = source->layout}, NULL);
    if (!entry || !append_version(catalog, entry))
        return error_no_memory(error);
    struct fixed_layout *layout = fixed_layout_read(entry->source.name, entry->source.layout, error);
    if (!(entry->layout = layout))
        return false;
    for (uint32_t i = 0; i < layout->message_count; i++)
        if (!bind_message(catalog, &layout->messages[i]))
            return error_no_memory(error);
    for (uint32_t i = 0; old && i < old->layout->message_count; i++) {
        const struct fixed_message *message = &old->layout->messages[i];
        table_remove(&find_binding(catalog, message->name)->messages, hash_word((uintptr_t)message), message);
    }
    return replace_in(catalog, &catalog->layouts, entry, old, error);
}

static bool check_columns(const struct declaration *table, struct error *error)
{
    struct text name = table->source.name;
    if (table->field_count > TABLE_MAX_COLUMNS)
        return error_set(error, "'%.*s' has more than the limit of %d columns", TEXT_ARGS(name), TABLE_MAX_COLUMNS);
    if (!table->field_count != (table->source.table == TABLE_DROPPED) ||
        (table->source.table == TABLE_NETWORK && table->fields[0].kind != FIELD_STRING))
        return error_set(error, "'%.*s' needs a first column, which is its key", TEXT_ARGS(name));
    for (uint32_t i = 0; i < table->field_count; i++)
        if (declaration_find_field(table, table->fields[i].name, 0) != (int)i)
            return error_set(error, "'%.*s' already has the column '%.*s'; declare it once", TEXT_ARGS(name),
                             TEXT_ARGS(table->fields[i].name));
    return true;
}

static bool add_table(struct catalog *catalog, const struct declaration_source *source, struct error *error)
{
    const struct declaration_source plain = {source->name, .fields = source->fields, source->field_count,
                                             .table = source->table};
    const struct declaration *old = table_find(&catalog->tables, hash_text(source->name), has_name, &source->name);
    if (old && declaration_source_equal(&old->source, &plain))
        return true;
    struct declaration *entry = declaration_create(&plain, NULL);
    if (!entry || !append_version(catalog, entry))
        return error_no_memory(error);
    return check_columns(entry, error) && replace_in(catalog, &catalog->tables, entry, old, error);
}

typedef VECTOR(const struct declaration *) declaration_list;

static bool list_descendants(const struct version *type, declaration_list *list)
{
    for (const struct version *child = type->first_child; child; child = child->next_sibling)
        if (child->declaration.current == &child->declaration &&
            (!VECTOR_ADD(list, &child->declaration) || !list_descendants(child, list)))
            return false;
    return true;
}

static int by_index(const void *first, const void *second)
{
    const struct declaration *const *a = first, *const *b = second;
    return ((*a)->index > (*b)->index) - ((*a)->index < (*b)->index);
}

/* In the order of the catalog, where each comes after its parent. Stored catalogs depend on that order. */
static bool renew_descendants(struct catalog *catalog, const struct version *old, struct error *error)
{
    declaration_list list = {0};
    bool going = list_descendants(old, &list) || error_no_memory(error);
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, by_index);
    for (size_t i = 0; going && i < list.count; i++)
        going = add_version(catalog, &list.items[i]->source, error);
    free(list.items);
    return going;
}

bool catalog_declare(struct catalog *catalog, const struct declaration_source *source, struct error *error)
{
    if (source->table)
        return add_table(catalog, source, error);
    if (source->layout.length)
        return add_layout(catalog, source, error);
    size_t known = catalog->versions.count;
    if (!add_version(catalog, source, error))
        return false;
    if (catalog->versions.count == known || catalog->versions.items[known]->version == 1)
        return true;
    return renew_descendants(catalog, version_of(catalog->versions.items[known])->previous, error);
}

struct catalog *catalog_rebuild(bool (*declare_all)(struct catalog *catalog, const void *context, struct error *error),
                                const void *context, struct error *error)
{
    struct catalog *catalog = NEW(struct catalog, error, .is_rebuilding = true);
    if (!catalog || !declare_all(catalog, context, error)) {
        catalog_free(catalog);
        return NULL;
    }
    catalog->is_rebuilding = false;
    for (size_t i = catalog->versions.count; i-- > 0;)
        catalog->versions.items[i]->current = catalog->versions.items[i]->current->current;
    return catalog;
}

static bool declare_copies(struct catalog *catalog, const void *original, struct error *error)
{
    for (size_t i = 0; i < catalog_count(original); i++)
        if (!catalog_declare(catalog, &catalog_at(original, i)->source, error))
            return false;
    return true;
}

struct catalog *catalog_copy(const struct catalog *original, struct error *error)
{
    return catalog_rebuild(declare_copies, original, error);
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (size_t i = 0; i < catalog->versions.count; i++) {
        fixed_layout_free((struct fixed_layout *)catalog->versions.items[i]->layout);
        free(catalog->versions.items[i]);
    }
    struct binding *binding;
    TABLE_EACH (binding, &catalog->bindings) {
        table_free(&binding->messages);
        free(binding);
    }
    table_free(&catalog->bindings);
    table_free(&catalog->layouts);
    table_free(&catalog->tables);
    free(catalog->versions.items);
    table_free(&catalog->by_name);
    table_free(&catalog->by_fingerprint);
    free(catalog);
}
