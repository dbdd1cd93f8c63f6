#include "base/hyperscan/database.h"

#include "base/bytes.h"
#include "base/scope.h"

/* Fewer compile quickly, and each new rule makes another such set. */
#define LEAST_CACHED_LITERALS 256

static struct database_cache *process_cache;

void database_use_cache(struct database_cache *cache)
{
    process_cache = cache;
}

static hs_database_t *compile(const struct database_source *source, struct error *error)
{
    unsigned *ids = calloc(source->count, sizeof *ids);
    if (!ids)
        return error_set_null(error, "out of memory");
    for (unsigned i = 0; i < source->count; i++)
        ids[i] = i;
    hs_database_t *database = NULL;
    hs_compile_error_t *problem = NULL;
    if (source->lengths)
        hs_compile_lit_multi(source->texts, source->flags, ids, source->lengths, source->count, HS_MODE_BLOCK, NULL,
                             &database, &problem);
    else
        hs_compile_multi(source->texts, source->flags, ids, source->count, HS_MODE_BLOCK, NULL, &database, &problem);
    if (!database)
        error_format(error, 0, "%s", problem ? problem->message : "Hyperscan cannot run here");
    hs_free_compile_error(problem);
    free(ids);
    return database;
}

static bool write_key(struct buffer *key, const struct database_source *source)
{
    hs_platform_info_t platform;
    if (hs_populate_platform(&platform) != HS_SUCCESS)
        return false;
    buffer_printf(key, "%s, tune %u, features %llx, block mode, %s\n", hs_version(), platform.tune,
                  platform.cpu_features, source->lengths ? "literals" : "patterns");
    for (unsigned i = 0; i < source->count; i++) {
        size_t length = source->lengths ? source->lengths[i] : strlen(source->texts[i]);
        bytes_put_varint(key, source->flags[i]);
        bytes_put_varint(key, length);
        buffer_add(key, source->texts[i], length);
    }
    return !key->failed;
}

hs_database_t *database_compile(const struct database_source *source, struct error *error)
{
    SCOPED(buffer) key = {0}, found = {0};
    if (!process_cache || (source->lengths && source->count < LEAST_CACHED_LITERALS) || !write_key(&key, source))
        return compile(source, error);
    hs_database_t *database = NULL;
    if (process_cache->find(process_cache, buffer_text(&key), &found) &&
        hs_deserialize_database(found.data, found.length, &database) == HS_SUCCESS)
        return database;
    char *bytes;
    size_t length;
    database = compile(source, error);
    if (database && hs_serialize_database(database, &bytes, &length) == HS_SUCCESS) {
        process_cache->keep(process_cache, buffer_text(&key), (struct text){bytes, length});
        free(bytes);
    }
    return database;
}

hs_database_t *database_compile_pattern(const char *pattern, unsigned flags, struct error *error)
{
    return database_compile(&(struct database_source){&pattern, NULL, &flags, 1}, error);
}
