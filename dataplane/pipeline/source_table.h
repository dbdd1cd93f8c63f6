/* The sources of events under the event clock, and which of them is furthest behind. One lane writes it, and never
 * allocates; any thread may read what it shows. It is bounded: a newcomer replaces one that no longer holds the clock.
 */
#pragma once

#include "base/error.h"
#include "base/events/datagram.h"
#include "base/timestamp.h"
#include "base/value.h"

#include <stdatomic.h>

#define SOURCE_TABLE_SIZE 32768
#define SOURCE_NAME_BYTES 56

enum source_kind {
    SOURCE_KIND_UDP,
    SOURCE_KIND_HTTP,
    SOURCE_KIND_RELIABLE,
    SOURCE_KIND_ATTRIBUTE,
};

/* A source as people see it. */
struct source_facts {
    enum source_kind kind;
    char name[SOURCE_NAME_BYTES]; /* terminated; a long one is cut short */
    nanos latest;                 /* the greatest time that it has stated */
    nanos heard;                  /* by the lane's observed time */
    uint64_t events, late;
};

struct tracked_source {
    uint64_t key; /* 0 for a free place */
    bool holds;   /* it is in the heap */
    struct source_facts facts;
};

struct source_table {
    struct tracked_source *sources;
    /* By the time that each had stated when it was last looked at, which is never more than its latest. */
    struct source_place {
        nanos time;
        struct tracked_source *source;
    } * heap;
    size_t holding;
    struct tracked_source *recent;
    _Atomic uint32_t changes; /* odd while a place is being given to another source */
};

bool source_table_init(struct source_table *table, struct error *error);
void source_table_destroy(struct source_table *table);

/* The source of an event: by `name` unless that is NULL, and otherwise by its datagram. NULL when there is no room. */
struct tracked_source *source_table_find(struct source_table *table, const struct datagram *datagram,
                                         const struct value *name);
/* The place for a source that was saved, or NULL. */
struct tracked_source *source_table_restore(struct source_table *table, uint64_t key);

void source_table_hold(struct source_table *table, struct tracked_source *source);

/* The holding source with the least time, or NULL. Those before it that were last heard at `silent` or before, or whose
 * time is before `hopeless`, stop holding. */
const struct tracked_source *source_table_slowest(struct source_table *table, nanos silent, nanos hopeless);

/* For any thread. False for a free place. The numbers may be of different moments. */
bool source_table_read(const struct source_table *table, size_t place, struct source_facts *facts);
