#include "ctl/cluster/dedup.h"

#include "base/fields.h"
#include "base/hash.h"
#include "base/id_table.h"
#include "ctl/cluster/env.h"

#include <stdlib.h>

struct source {
    uint64_t id, last;
    uint64_t noted; /* the dedup table's `notes` when it was last heard */
};

static void add_source(struct dedup *dedup, struct source draft)
{
    struct source *source = malloc(sizeof *source);
    if (source)
        *source = draft;
    if (!source || !id_table_add(&dedup->sources, source)) {
        free(source);
        dedup->failed = true;
    }
}

static int by_silence(const void *first, const void *second)
{
    const struct source *a = *(struct source *const *)first, *b = *(struct source *const *)second;
    return (a->noted > b->noted) - (a->noted < b->noted);
}

static void forget_half(struct dedup *dedup)
{
    size_t count = 0;
    struct source *source, **all = calloc(DEDUP_MAX_SOURCES, sizeof(struct source *));
    dedup->failed |= !all;
    if (!all)
        return;
    TABLE_EACH (source, &dedup->sources)
        all[count++] = source;
    qsort(all, count, sizeof(struct source *), by_silence);
    for (size_t i = 0; i < count / 2; i++) {
        id_table_remove(&dedup->sources, all[i]);
        free(all[i]);
    }
    free(all);
}

uint64_t dedup_last(const struct dedup *dedup, uint64_t source)
{
    const struct source *known = id_table_find(&dedup->sources, source);
    return known ? known->last : 0;
}

void dedup_note(struct dedup *dedup, uint64_t source, uint64_t number)
{
    struct source *known = id_table_find(&dedup->sources, source);
    if (known) {
        *known = (struct source){source, GREATER(known->last, number), ++dedup->notes};
        return;
    }
    if (dedup->sources.count == DEDUP_MAX_SOURCES)
        forget_half(dedup);
    if (!dedup->failed)
        add_source(dedup, (struct source){source, number, ++dedup->notes});
}

void dedup_write(struct buffer *out, const struct dedup *dedup)
{
    PUT_FIELDS(out, dedup->notes, dedup->sources.count);
    const struct source *source;
    TABLE_EACH (source, &dedup->sources)
        PUT_FIELDS(out, source->id, source->last, source->noted);
}

void dedup_read(struct byte_reader *in, struct dedup *dedup)
{
    dedup->notes = bytes_get_varint(in);
    uint64_t count = bytes_get_varint(in);
    in->failed |= count > DEDUP_MAX_SOURCES;
    for (struct source source; count && GET_FIELDS(in, source.id, source.last, source.noted); count--)
        add_source(dedup, source);
}

void dedup_free(struct dedup *dedup)
{
    id_table_free_all(&dedup->sources);
    *dedup = (struct dedup){0};
}
