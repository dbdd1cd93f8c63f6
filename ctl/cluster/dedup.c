#include "ctl/cluster/dedup.h"

#include "base/hash.h"

#include <stdlib.h>

struct source {
    uint64_t id, last;
    uint64_t noted; /* the ledger's `notes` when it was last heard */
};

static bool has_id(const void *source, const void *id)
{
    return ((const struct source *)source)->id == *(const uint64_t *)id;
}

static struct source *find_source(const struct ledger *ledger, uint64_t id)
{
    return table_find(&ledger->sources, hash_word(id), has_id, &id);
}

static void add_source(struct ledger *ledger, struct source draft)
{
    struct source *source = malloc(sizeof *source);
    if (source && table_add(&ledger->sources, hash_word(draft.id), source)) {
        *source = draft;
        return;
    }
    free(source);
    ledger->failed = true;
}

static int by_silence(const void *first, const void *second)
{
    const struct source *a = *(struct source *const *)first, *b = *(struct source *const *)second;
    return (a->noted > b->noted) - (a->noted < b->noted);
}

static void forget_half(struct ledger *ledger)
{
    size_t count = 0;
    struct source *source, **all = calloc(LEDGER_MAX_SOURCES, sizeof(struct source *));
    ledger->failed |= !all;
    if (!all)
        return;
    TABLE_EACH (source, &ledger->sources)
        all[count++] = source;
    qsort(all, count, sizeof(struct source *), by_silence);
    for (size_t i = 0; i < count / 2; i++) {
        table_remove(&ledger->sources, hash_word(all[i]->id), all[i]);
        free(all[i]);
    }
    free(all);
}

uint64_t ledger_last(const struct ledger *ledger, uint64_t source)
{
    const struct source *known = find_source(ledger, source);
    return known ? known->last : 0;
}

void ledger_note(struct ledger *ledger, uint64_t source, uint64_t number)
{
    struct source *known = find_source(ledger, source);
    if (known) {
        *known = (struct source){source, GREATER(known->last, number), ++ledger->notes};
        return;
    }
    if (ledger->sources.count == LEDGER_MAX_SOURCES)
        forget_half(ledger);
    if (!ledger->failed)
        add_source(ledger, (struct source){source, number, ++ledger->notes});
}

void ledger_write(struct buffer *out, const struct ledger *ledger)
{
    field_put_number(out, ledger->notes);
    field_put_number(out, ledger->sources.count);
    const struct source *source;
    TABLE_EACH (source, &ledger->sources) {
        field_put_number(out, source->id);
        field_put_number(out, source->last);
        field_put_number(out, source->noted);
    }
}

void ledger_read(struct fields *in, struct ledger *ledger)
{
    ledger->notes = field_get_number(in);
    uint64_t count = field_get_number(in);
    in->damaged |= count > LEDGER_MAX_SOURCES;
    for (; count && !in->damaged; count--) {
        struct source source = {field_get_number(in)};
        source.last = field_get_number(in);
        source.noted = field_get_number(in);
        add_source(ledger, source);
    }
}

void ledger_free(struct ledger *ledger)
{
    struct source *source;
    TABLE_EACH (source, &ledger->sources)
        free(source);
    table_free(&ledger->sources);
    *ledger = (struct ledger){0};
}
