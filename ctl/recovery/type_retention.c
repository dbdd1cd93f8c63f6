#include "ctl/recovery/type_retention.h"

#include "codec/decode.h"
#include "ctl/daemon/daemon.h"
#include "storage/event_writing.h"

#include <semaphore.h>
#include <stdlib.h>

#define ROUND_PERIOD SECOND

struct thinner {
    struct store *store;
    const struct type_retention *retention;
    pthread_t thread;
    sem_t stop;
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
static nanos age_for(const struct thinner *thinner, const struct event *event)
{
    const struct type_retention *retention = thinner->retention;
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
    struct thinner *thinner = context;
    struct decoder decoder = {.catalog = thinner->catalog, .arena = &thinner->arena};
    arena_rewind(&thinner->arena, 0);
    decoder_set_format(&decoder, format);
    decoder_start_datagram(&decoder, datagram);
    struct event event;
    struct error error;
    bool any = false;
    for (enum decode_result result; (result = decoder_next(&decoder, &event, &error)) != DECODE_END;) {
        if (result == DECODE_EVENT && age_for(thinner, &event) > thinner->age)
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

static bool do_round(struct thinner *thinner, bool *more, struct error *error)
{
    const struct type_retention *retention = thinner->retention;
    /* Before the catalog is read, so that it has every type of the events that are looked at. */
    nanos now = clock_wall();
    thinner->catalog = store_get_catalog(thinner->store, error);
    bool going = thinner->catalog;
    for (unsigned i = 0; going && i < retention->count; i++) {
        bool unfinished;
        thinner->age = retention->of[i].age;
        struct thinning pass = {key_for(retention, thinner->age), nanos_add(now, -thinner->age), is_unwanted, thinner};
        going = event_log_thin(thinner->store, &pass, &unfinished, error);
        *more |= unfinished;
    }
    catalog_free(thinner->catalog);
    return going;
}

static void *run_thinner(void *argument)
{
    struct thinner *thinner = argument;
    for (bool was_failing = false;;) {
        struct error error;
        bool more = false, failing = !do_round(thinner, &more, &error);
        if (failing && !was_failing)
            log_line("cannot apply --retain-type, and will keep trying: %s", error.message);
        was_failing = failing;
        nanos next = clock_monotonic() + (more && !failing ? 0 : ROUND_PERIOD);
        if (sem_clockwait(&thinner->stop, CLOCK_MONOTONIC, &(struct timespec){next / SECOND, next % SECOND}) == 0)
            return NULL;
    }
}

struct thinner *thinner_start(struct store *store, const struct type_retention *retention, struct error *error)
{
    struct thinner *thinner = calloc(1, sizeof *thinner);
    if (!thinner) {
        error_format(error, 0, "out of memory");
        return NULL;
    }
    *thinner = (struct thinner){store, retention};
    sem_init(&thinner->stop, 0, 0);
    if (arena_init(&thinner->arena, DECODE_ARENA_BYTES, error)) {
        int failure = pthread_create(&thinner->thread, NULL, run_thinner, thinner);
        if (!failure) {
            pthread_setname_np(thinner->thread, "thinner");
            return thinner;
        }
        error_format(error, 0, "cannot start a thread: %s", strerror(failure));
    }
    arena_destroy(&thinner->arena);
    free(thinner);
    return NULL;
}

void thinner_stop(struct thinner *thinner)
{
    if (!thinner)
        return;
    sem_post(&thinner->stop);
    pthread_join(thinner->thread, NULL);
    arena_destroy(&thinner->arena);
    free(thinner);
}
