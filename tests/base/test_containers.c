#include "base/arena.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "base/ring.h"
#include "base/table.h"

#include <criterion/criterion.h>

static bool is_same(const void *item, const void *key)
{
    return item == key;
}

Test(table, finds_what_is_left_after_removals_among_collisions)
{
    static bool present[500];
    struct table table = {0};
    for (uint64_t round = 1; round < 20000; round++) {
        size_t i = hash_word(round) % COUNT_OF(present);
        uint64_t hash = UINT64_MAX - i % 97;
        cr_assert_eq(table_find(&table, hash, is_same, &present[i]) != NULL, present[i]);
        if (present[i])
            table_remove(&table, hash, &present[i]);
        else
            cr_assert(table_add(&table, hash, &present[i]));
        present[i] = !present[i];
    }
    table_free(&table);
}

Test(ring, keeps_records_whole_and_in_order_as_it_wraps)
{
    static CACHE_ALIGNED char memory[sizeof(struct ring) + 256];
    struct ring *ring = ring_init(memory, 256);
    unsigned sent = 0, received = 0;
    while (received < 2000) {
        size_t size;
        for (char *room; (room = ring_reserve(ring, size = 1 + sent * 7 % ring_max_record(ring))); sent++) {
            memset(room, (char)sent, size);
            ring_commit(ring, size);
        }
        cr_assert_null(ring_peek(ring, &size), "nothing shows before it is published");
        ring_publish(ring);
        for (const char *record; (record = ring_peek(ring, &size)); received++) {
            cr_assert(size == 1 + received * 7 % ring_max_record(ring) && record[0] == (char)received &&
                      record[size - 1] == (char)received);
            ring_consume(ring);
        }
        ring_release(ring);
        cr_assert(received == sent && ring_depth(ring) == 0);
    }
}

Test(buffer, a_fixed_one_fails_and_a_free_one_grows)
{
    char room[8];
    struct buffer fixed = buffer_fixed(room, sizeof room), growing = {0};
    buffer_printf(&fixed, "%d", 12345);
    cr_assert_not(fixed.failed);
    buffer_add_string(&fixed, "6789");
    cr_assert(fixed.failed && fixed.length == 5 && !memcmp(room, "12345", 5));
    buffer_printf(&growing, "%1000d", 7);
    cr_assert(growing.length == 1000 && growing.data[999] == '7');
    buffer_free(&growing);
}

Test(arena, is_bounded_and_rewinds)
{
    struct arena arena;
    struct error error;
    cr_assert(arena_init(&arena, 64, &error));
    void *first = arena_alloc(&arena, 57);
    cr_assert_null(arena_alloc(&arena, 1));
    arena_rewind(&arena, 0);
    cr_assert_eq(arena_alloc(&arena, 64), first);
    arena_destroy(&arena);
}

static size_t longest_run(const struct table *table)
{
    size_t longest = 0;
    for (size_t slot = 0, run = 0; slot < table->capacity; slot++) {
        run = table->items[slot] ? run + 1 : 0;
        longest = GREATER(longest, run);
    }
    return longest;
}

/* Adding an item takes as many steps as the run of full slots that it lands in. */
Test(table, items_do_not_pile_up_when_one_table_is_copied_to_another)
{
    struct table original = {0}, copy = {0};
    for (uintptr_t i = 1; i <= 160000; i++)
        cr_assert(table_add(&original, hash_word(i), (void *)i));
    void *item;
    size_t longest = 0;
    TABLE_EACH (item, &original) {
        table_add(&copy, hash_word((uintptr_t)item), item);
        size_t run = copy.count % 1000 ? 0 : longest_run(&copy);
        longest = GREATER(longest, run);
    }
    cr_expect_eq(copy.count, original.count);
    cr_expect_lt(longest, 2000, "%zu", longest);
    table_free(&original);
    table_free(&copy);
}
