#include "ctl/tool/event_sort.h"

#include "base/alloc.h"
#include "base/vector.h"
#include "codec/decode.h"
#include "codec/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define LEAST_READ (4 * KIB)

/* In the file, each is followed by its bytes: the event as JSON, and then the parameters of its ACL message, if any. */
struct entry {
    nanos time;
    uint64_t position;
    uint64_t offset; /* of those bytes in `pending` */
    uint32_t event_length, acl_length;
};

/* A stretch of the file that is in order. */
struct run {
    off_t next, end; /* of what has not been read */
    struct buffer window;
    size_t taken;
    struct entry head;
};

struct event_sort {
    size_t memory;
    const struct catalog *catalog;
    VECTOR(struct entry) entries; /* of the events that are in memory */
    struct buffer pending;
    size_t entries_taken;
    const char *folder;
    FILE *file;
    VECTOR(struct run) runs; /* a heap by their heads, once merging has begun */
    bool is_merging;
    struct arena arena;
    struct value acl;
    struct sorted_event current;
};

struct event_sort *event_sort_create(size_t memory, const struct catalog *catalog, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    struct event_sort *sort =
        NEW(struct event_sort, error, memory, catalog, .folder = folder && *folder ? folder : "/var/tmp");
    if (sort && arena_init(&sort->arena, DECODE_ARENA_BYTES, error))
        return sort;
    free(sort);
    return NULL;
}

void event_sort_free(struct event_sort *sort)
{
    if (!sort)
        return;
    for (size_t i = 0; i < sort->runs.count; i++)
        buffer_free(&sort->runs.items[i].window);
    if (sort->file)
        fclose(sort->file);
    free(sort->runs.items);
    free(sort->entries.items);
    buffer_free(&sort->pending);
    arena_destroy(&sort->arena);
    free(sort);
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static size_t length_of(const struct entry *entry)
{
    return (size_t)entry->event_length + entry->acl_length;
}

static void sort_entries(struct event_sort *sort)
{
    if (sort->entries.count)
        qsort(sort->entries.items, sort->entries.count, sizeof(struct entry), compare_entries);
}

/* ---- Writing ---- */

static bool report_file(const struct event_sort *sort, struct error *error)
{
    return error_set(error,
                     "cannot sort the events by time in %s: %s; set TMPDIR to a folder with room for them, or give "
                     "--lateness to read them as a stream",
                     sort->folder, strerror(errno));
}

static bool open_file(struct event_sort *sort)
{
    struct phrase path = phrase_of("%s/trawlctl-XXXXXX", sort->folder);
    int fd = mkostemp(path.string, O_CLOEXEC);
    if (fd < 0)
        return false;
    unlink(path.string);
    if (!(sort->file = fdopen(fd, "w")))
        close(fd);
    return sort->file;
}

static bool write_run(struct event_sort *sort, struct error *error)
{
    if (!sort->file && !open_file(sort))
        return report_file(sort, error);
    sort_entries(sort);
    const struct entry *entries = sort->entries.items;
    struct run run = {ftello(sort->file)};
    for (size_t i = 0; i < sort->entries.count; i++)
        if (fwrite_unlocked(&entries[i], sizeof *entries, 1, sort->file) != 1 ||
            fwrite_unlocked(sort->pending.data + entries[i].offset, length_of(&entries[i]), 1, sort->file) != 1)
            return report_file(sort, error);
    if (fflush(sort->file) != 0)
        return report_file(sort, error);
    run.end = ftello(sort->file);
    sort->entries.count = sort->pending.length = 0;
    return VECTOR_ADD(&sort->runs, run) || error_no_memory(error);
}

bool event_sort_add(struct event_sort *sort, const struct sorted_event *sorted, struct error *error)
{
    if (sort->entries.count * sizeof(struct entry) + sort->pending.length >= sort->memory && !write_run(sort, error))
        return false;
    struct entry entry = {sorted->time, sorted->position, sort->pending.length};
    json_write_event(&sort->pending, &sorted->event);
    entry.event_length = (uint32_t)(sort->pending.length - entry.offset);
    if (sorted->event.acl)
        json_write_value(&sort->pending, sorted->event.acl);
    entry.acl_length = (uint32_t)(sort->pending.length - entry.offset - entry.event_length);
    return (VECTOR_ADD(&sort->entries, entry) && !sort->pending.failed) || error_no_memory(error);
}

/* ---- Reading ---- */

/* Makes the run's window hold `size` bytes that have not been taken. The runs share the memory. */
static bool fill(const struct event_sort *sort, struct run *run, size_t size, struct error *error)
{
    struct buffer *window = &run->window;
    while (window->length - run->taken < size) {
        if (run->taken)
            memmove(window->data, window->data + run->taken, window->length -= run->taken);
        run->taken = 0;
        size_t share = LESSER(GREATER(sort->memory / 2 / sort->runs.count, LEAST_READ), MIB);
        size_t wanted = LESSER(GREATER(size, share) - window->length, (size_t)(run->end - run->next));
        char *room = buffer_reserve(window, wanted);
        if (!room)
            return error_no_memory(error);
        ssize_t got = pread(fileno(sort->file), room, wanted, run->next);
        if (got <= 0)
            return report_file(sort, error);
        window->length += (size_t)got;
        run->next += got;
    }
    return true;
}

static bool read_head(const struct event_sort *sort, struct run *run, struct error *error)
{
    if (!fill(sort, run, sizeof run->head, error))
        return false;
    memcpy(&run->head, run->window.data + run->taken, sizeof run->head);
    run->taken += sizeof run->head;
    return true;
}

static void sift_down(struct event_sort *sort, size_t at)
{
    struct run *heap = sort->runs.items;
    for (size_t child, count = sort->runs.count; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && compare_entries(&heap[child + 1].head, &heap[child].head) < 0;
        if (compare_entries(&heap[at].head, &heap[child].head) < 0)
            break;
        struct run parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static bool start_merging(struct event_sort *sort, struct error *error)
{
    sort->is_merging = true;
    if (!sort->file) {
        sort_entries(sort);
        return true;
    }
    if (!write_run(sort, error))
        return false;
    free(sort->entries.items);
    memset(&sort->entries, 0, sizeof sort->entries);
    buffer_free(&sort->pending);
    for (size_t i = sort->runs.count; i--;) {
        if (!read_head(sort, &sort->runs.items[i], error))
            return false;
        sift_down(sort, i);
    }
    return true;
}

/* Steps past the event that was given last. */
static bool advance(struct event_sort *sort, struct error *error)
{
    if (!sort->runs.count)
        return true;
    struct run *run = sort->runs.items;
    run->taken += length_of(&run->head);
    if (run->next == run->end && run->taken == run->window.length) {
        buffer_free(&run->window);
        *run = sort->runs.items[--sort->runs.count];
    } else if (!read_head(sort, run, error)) {
        return false;
    }
    sift_down(sort, 0);
    return true;
}

/* The type is the first member. */
static bool restore(struct event_sort *sort, const struct entry *entry, const char *bytes, struct error *error)
{
    struct value object;
    arena_rewind(&sort->arena, 0);
    if (!json_parse((struct text){bytes, entry->event_length}, &sort->arena, &object, error) ||
        (entry->acl_length &&
         !json_parse((struct text){bytes + entry->event_length, entry->acl_length}, &sort->arena, &sort->acl, error)))
        return false;
    struct event event = {value_text(&object.members->value), .members = (struct member *)object.members + 1,
                          .member_count = object.length - 1, .acl = entry->acl_length ? &sort->acl : NULL};
    sort->current = (struct sorted_event){event, entry->time, entry->position};
    return event_conform(&sort->current.event, sort->catalog, error);
}

bool event_sort_next(struct event_sort *sort, const struct sorted_event **sorted, struct error *error)
{
    if (!(sort->is_merging ? advance : start_merging)(sort, error))
        return false;
    *sorted = &sort->current;
    if (sort->runs.count) {
        struct run *run = sort->runs.items;
        return fill(sort, run, length_of(&run->head), error) &&
               restore(sort, &run->head, run->window.data + run->taken, error);
    }
    if (sort->entries_taken < sort->entries.count) {
        const struct entry *entry = &sort->entries.items[sort->entries_taken++];
        return restore(sort, entry, sort->pending.data + entry->offset, error);
    }
    *sorted = NULL;
    return true;
}
