/* The declared event types, fixed layouts and tables, with every earlier version of each. One thread builds a
 * catalog; once it is shared, nobody changes it, and a change is made to a copy. NULL is an empty catalog to every
 * function that only reads. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/events/declaration.h"

struct catalog;

/* A copy of `original`, which may be NULL. */
struct catalog *catalog_copy(const struct catalog *original, struct error *error);
/* A new catalog of what `declare_all` declares. It is quicker than declaring one by one where names have many versions.
 */
struct catalog *catalog_rebuild(bool (*declare_all)(struct catalog *catalog, const void *context, struct error *error),
                                const void *context, struct error *error);
void catalog_free(struct catalog *catalog);

/* Adds a type, layout or table, or a new version of it and of the types that extend it; repeating the current version
 * changes nothing. Fails on an unknown parent, a cycle, a repeated attribute, or a name that another type has. After a
 * failure the catalog is fit only to be freed. */
bool catalog_declare(struct catalog *catalog, const struct declaration_source *source, struct error *error);

/* The current version of a type, by name or alias; and of a layout. */
const struct declaration *catalog_find(const struct catalog *catalog, struct text name);
const struct declaration *catalog_find_layout(const struct catalog *catalog, struct text name);
/* Tables have names of their own, so one may be called what a type is. NULL for one that has been dropped. */
const struct declaration *catalog_find_table(const struct catalog *catalog, struct text name);
/* Its first version, even if it has been dropped. */
const struct declaration *catalog_find_first_table(const struct catalog *catalog, struct text name);
/* The newest version with this binary layout. */
const struct declaration *catalog_find_fingerprint(const struct catalog *catalog, uint32_t fingerprint);

/* All versions, oldest first. Declaring their sources in this order rebuilds the catalog. */
size_t catalog_count(const struct catalog *catalog);
const struct declaration *catalog_at(const struct catalog *catalog, size_t index);

/* A versioned byte form, for the store and for other processes. `catalog_read` checks its input. */
void catalog_write(struct buffer *out, const struct catalog *catalog);
struct catalog *catalog_read(struct text bytes, struct error *error);
