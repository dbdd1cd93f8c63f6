#include "ctl/cluster/dedup.h"

#include "base/hash.h"
#include "ctl/cluster/env.h"

#include <stdlib.h>

struct source {
    uint64_t id, last;
    uint64_t noted; /* the dedup table's `notes` when it was last heard */
};

static bool has_id(const void *source, const void *id)
{
    return ((const struct source *)source)->id == *(const uint64_t *)id;
}

static struct source *find_source(const struct dedup *dedup, uint64_t id)
{
    return table_find(&dedup->sources, hash_word(id), has_id, &id);
}

static void add_source(struct dedup *dedup, struct source draft)
{
    struct source *source = malloc(sizeof *source);
    if (source && table_add(&dedup->sources, hash_word(draft.id), source)) {
        *source = draft;
        return;
    }
    free(source);
    dedup->failed = true;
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
        table_remove(&dedup->sources, hash_word(all[i]->id), all[i]);
        free(all[i]);
    }
    free(all);
}

uint64_t dedup_last(const struct dedup *dedup, uint64_t source)
{
    const struct source *known = find_source(dedup, source);
    return known ? known->last : 0;
}

void dedup_note(struct dedup *dedup, uint64_t source, uint64_t number)
{
    struct source *known = find_source(dedup, source);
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
    PUT_NUMBERS(out, dedup->notes, dedup->sources.count);
    const struct source *source;
    TABLE_EACH (source, &dedup->sources) {
        PUT_NUMBERS(out, source->id, source->last, source->noted);
    }
}

void dedup_read(struct byte_reader *in, struct dedup *dedup)
{
    dedup->notes = bytes_get_varint(in);
    uint64_t count = bytes_get_varint(in);
    in->failed |= count > DEDUP_MAX_SOURCES;
    for (; count && !in->failed; count--) {
        struct source source = {bytes_get_varint(in)};
        source.last = bytes_get_varint(in);
        source.noted = bytes_get_varint(in);
        add_source(dedup, source);
    }
}

void dedup_free(struct dedup *dedup)
{
    struct source *source;
    TABLE_EACH (source, &dedup->sources)
        free(source);
    table_free(&dedup->sources);
    *dedup = (struct dedup){0};
}
