#include "ctl/recovery/type_retention.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/thread.h"
#include "codec/decode.h"
#include "storage/event_writing.h"

#include <stdlib.h>

#define ROUND_PERIOD SECOND

struct type_expiry {
    struct store *store;
    const struct type_retention *retention;
    struct thread thread;
    struct arena arena;
    struct catalog *catalog;
    nanos age; /* of the pass in hand */
};

bool type_retention_add(struct type_retention *retention, const char *text, struct error *error)
{
    const char *equals = strrchr(text, '=');
    size_t length = equals ? (size_t)(equals - text) : 0;
    if (retention->count == TYPE_RETENTION_MAX)
        return error_set(error, "it may be given at most %d times", TYPE_RETENTION_MAX);
    if (!length || length > NAME_MAX_BYTES ||
        !duration_parse(text_of(equals + 1), &retention->of[retention->count].age))
        return error_set(error, "'%.80s' is not a type and a duration; write one such as Quote=1h", text);
    memcpy(retention->of[retention->count++].type, text, length);
    return true;
}

bool type_retention_spares(const struct type_retention *retention, const struct catalog *catalog,
                           const struct program *program)
{
    for (unsigned variable = 0; variable < program->variable_count; variable++) {
        struct text name = program_type(program, variable);
        const struct declaration *read = catalog_find(catalog, name);
        for (unsigned i = 0; i < retention->count; i++) {
            const struct declaration *deleted = catalog_find(catalog, text_of(retention->of[i].type));
            if (read && deleted ? declaration_is_a(read, deleted) || declaration_is_a(deleted, read)
                                : text_equal(name, text_of(retention->of[i].type)))
                return false;
        }
    }
    return retention->count > 0;
}

/* A type's own setting, or else its nearest ancestor's. */
static nanos age_for(const struct type_expiry *expiry, const struct event *event)
{
    const struct type_retention *retention = expiry->retention;
    const struct declaration *type = event->declaration;
    do {
        for (unsigned i = retention->count; i--;) {
            struct text name = text_of(retention->of[i].type);
            if (type ? text_equal(name, type->source.name) || text_equal(name, type->source.alias)
                     : text_equal(name, event->type))
                return retention->of[i].age;
        }
    } while (type && (type = type->parent));
    return NANOS_MAX;
}

static bool is_unwanted(void *context, const struct datagram *datagram, const struct message_format *format)
{
    struct type_expiry *expiry = context;
    struct decoder decoder = {.catalog = expiry->catalog, .arena = &expiry->arena};
    arena_rewind(&expiry->arena, 0);
    decoder_set_format(&decoder, format);
    decoder_start_datagram(&decoder, datagram);
    struct event event;
    struct error error;
    bool any = false;
    for (enum decode_result result; (result = decoder_next(&decoder, &event, &error)) != DECODE_END;) {
        if (result == DECODE_EVENT && age_for(expiry, &event) > expiry->age)
            return false;
        any |= result == DECODE_EVENT;
    }
    return any;
}

/* Names the pass for an age, so that it starts afresh when the settings change. */
static uint64_t key_for(const struct type_retention *retention, nanos age)
{
    uint64_t key = hash_word((uint64_t)age);
    for (unsigned i = 0; i < retention->count; i++)
        key += hash_combine(hash_text(text_of(retention->of[i].type)), retention->of[i].age <= age);
    return key;
}

static bool do_round(struct type_expiry *expiry, bool *more, struct error *error)
{
    const struct type_retention *retention = expiry->retention;
    /* Before the catalog is read, so that it has every type of the events that are looked at. */
    nanos now = clock_wall();
    expiry->catalog = store_get_catalog(expiry->store, error);
    bool going = expiry->catalog;
    for (unsigned i = 0; going && i < retention->count; i++) {
        bool unfinished;
        expiry->age = retention->of[i].age;
        struct pruning pass = {key_for(retention, expiry->age), nanos_add(now, -expiry->age), is_unwanted, expiry};
        going = event_log_prune(expiry->store, &pass, &unfinished, error);
        *more |= unfinished;
    }
    catalog_free(expiry->catalog);
    return going;
}

static void run_expiry(void *context)
{
    struct type_expiry *expiry = context;
    bool was_failing = false, more;
    do {
        struct error error;
        more = false;
        bool failing = !do_round(expiry, &more, &error);
        if (failing && !was_failing)
            log_line("cannot apply --retain-type, and will keep trying: %s", error.message);
        was_failing = failing;
    } while (thread_wait(&expiry->thread, more && !was_failing ? 0 : ROUND_PERIOD));
}

struct type_expiry *type_expiry_start(struct store *store, const struct type_retention *retention, struct error *error)
{
    struct type_expiry *expiry = NEW(struct type_expiry, error, store, retention);
    if (expiry && arena_init(&expiry->arena, DECODE_ARENA_BYTES, error) &&
        thread_start(&expiry->thread, "type-retention", run_expiry, expiry, error))
        return expiry;
    type_expiry_stop(expiry);
    return NULL;
}

void type_expiry_stop(struct type_expiry *expiry)
{
    if (!expiry)
        return;
    thread_stop(&expiry->thread);
    arena_destroy(&expiry->arena);
    free(expiry);
}
