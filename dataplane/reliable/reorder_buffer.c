#include "dataplane/reliable/reorder_buffer.h"

#define BUFFER_BYTES (32 * MIB)

struct copy {
    uint32_t length;
    struct origin origin;
    char bytes[];
};

struct reorder_window {
    struct copy *copies[RELIABLE_MAX_WINDOW]; /* by sequence number, in a circle */
    unsigned count, place;
};

bool reorder_buffer_init(struct reorder_buffer *buffer, struct error *error)
{
    buffer->count = 0;
    return pool_init(&buffer->pool, BUFFER_BYTES, error);
}

void reorder_buffer_destroy(struct reorder_buffer *buffer)
{
    pool_destroy(&buffer->pool);
}

static bool open_window(struct reorder_buffer *buffer, struct publisher *publisher)
{
    struct reorder_window *window =
        buffer->count < REORDER_BUFFER_PUBLISHERS ? pool_alloc(&buffer->pool, sizeof *window) : NULL;
    if (!window)
        return false;
    publisher->window = memset(window, 0, sizeof *window);
    window->place = buffer->count;
    buffer->publishers[buffer->count++] = publisher;
    return true;
}

static void close_window(struct reorder_buffer *buffer, struct publisher *publisher)
{
    struct publisher *last = buffer->publishers[--buffer->count];
    last->window->place = publisher->window->place;
    buffer->publishers[last->window->place] = last;
    pool_free(&buffer->pool, publisher->window);
    publisher->window = NULL;
}

bool reorder_buffer_keep(struct reorder_buffer *buffer, struct publisher *publisher, uint64_t sequence,
                         const struct datagram *datagram)
{
    struct copy *copy = pool_alloc(&buffer->pool, sizeof *copy + datagram->length);
    if (!copy)
        return false;
    if (!publisher->window && !open_window(buffer, publisher)) {
        pool_free(&buffer->pool, copy);
        return false;
    }
    copy->length = datagram->length;
    copy->origin = datagram->origin;
    memcpy(copy->bytes, datagram->bytes, datagram->length);
    publisher->window->copies[sequence % RELIABLE_MAX_WINDOW] = copy;
    publisher->window->count++;
    return true;
}

bool reorder_buffer_has(const struct publisher *publisher, uint64_t sequence)
{
    return publisher->window && publisher->window->copies[sequence % RELIABLE_MAX_WINDOW];
}

struct datagram reorder_buffer_take(struct reorder_buffer *buffer, struct publisher *publisher, uint64_t sequence)
{
    struct copy **place = &publisher->window->copies[sequence % RELIABLE_MAX_WINDOW], *copy = *place;
    *place = NULL;
    if (!--publisher->window->count)
        close_window(buffer, publisher);
    return (struct datagram){copy->bytes, copy->length, copy->origin};
}

void reorder_buffer_give_back(struct reorder_buffer *buffer, const char *bytes)
{
    if ((uintptr_t)bytes - (uintptr_t)buffer->pool.base < buffer->pool.page_count * POOL_PAGE_BYTES)
        pool_free(&buffer->pool, CONTAINER_OF(bytes, struct copy, bytes));
}

void reorder_buffer_clear(struct reorder_buffer *buffer, struct publisher *publisher)
{
    for (uint64_t sequence = publisher->received + 1; publisher->window; sequence++)
        if (reorder_buffer_has(publisher, sequence))
            reorder_buffer_give_back(buffer, reorder_buffer_take(buffer, publisher, sequence).bytes);
}

struct text reorder_buffer_bitmap(const struct publisher *publisher, char bitmap[static RELIABLE_MAX_WINDOW / 8])
{
    unsigned bit = 0;
    for (unsigned left = publisher->window ? publisher->window->count : 0; left; bit++) {
        bool held = reorder_buffer_has(publisher, publisher->received + 1 + bit);
        bitmap[bit / 8] = (char)((bit % 8 ? bitmap[bit / 8] : 0) | held << bit % 8);
        left -= held;
    }
    return (struct text){bitmap, (bit + 7) / 8};
}
