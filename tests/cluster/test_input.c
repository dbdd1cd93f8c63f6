/* What a partition leaves out of its input, and the order in which it takes the rest. */
#include "base/hash.h"
#include "ctl/cluster/input.h"
#include "ctl/cluster/reorder_queue.h"

#include <criterion/criterion.h>

static bool note_entry(void *taken, UNUSED const struct input_group *group, const struct input_entry *entry,
                       UNUSED struct error *error)
{
    buffer_printf(taken, "%.*s ", TEXT_ARGS(entry->message));
    return true;
}

/* A group with an entry for each word, such as "p1": the publisher 'p' and its message 1. A '-' has no publisher. */
static void add_group(struct buffer *batch, const char *words)
{
    struct buffer entries = {0};
    for (const char *word = words; word < words + strlen(words); word += 3)
        input_put_entry(&entries, &(struct input_entry){FORWARD_MESSAGE, word[0] == '-' ? 0 : (uint64_t)word[0],
                                                        (uint64_t)(word[1] - '0'), .message = {word, 2}});
    input_put_group(batch, &(struct input_group){GROUP_BURST, 1}, buffer_text(&entries));
    buffer_free(&entries);
}

static void expect_taken(struct dedup *dedup, uint64_t writer, uint64_t number, const char *first, const char *second,
                         const char *expected)
{
    struct buffer batch = {0}, taken = {0};
    struct error error;
    input_put_header(&batch, writer, number);
    add_group(&batch, first);
    add_group(&batch, second);
    cr_assert(input_read(buffer_text(&batch), dedup, &(struct input_visitor){&taken, .take = note_entry}, &error));
    cr_expect_str_eq(buffer_string(&taken), expected);
    buffer_free(&batch);
    buffer_free(&taken);
}

Test(input, a_batch_or_a_message_that_comes_again_is_left_out)
{
    struct dedup dedup = {0}, copy = {0};
    expect_taken(&dedup, 1000, 1, "p1 p2 p1 -1", "p2 p3 q1", "p1 p2 p1 -1 p3 q1 ");
    expect_taken(&dedup, 1000, 1, "p1 p2 p1 -1", "p2 p3 q1", "");
    struct buffer saved = {0};
    dedup_write(&saved, &dedup);
    dedup_read(&(struct byte_reader){buffer_text(&saved)}, &copy);
    expect_taken(&copy, 2000, 1, "p2 p3 p4 -1", "q1 q2", "p4 -1 q2 ");
    expect_taken(&copy, 1000, 2, "p4", "p5", "p5 ");
    buffer_free(&saved);
    dedup_free(&dedup);
    dedup_free(&copy);
}

Test(input, a_full_table_forgets_the_silent_half)
{
    struct dedup dedup = {0};
    for (uint64_t source = 1; source <= DEDUP_MAX_SOURCES; source++)
        dedup_note(&dedup, source, 7);
    dedup_note(&dedup, 1, 8);
    dedup_note(&dedup, UINT64_MAX, 1);
    cr_expect_eq(dedup.sources.count, DEDUP_MAX_SOURCES / 2 + 1);
    cr_expect_eq(dedup_last(&dedup, 1), 8);
    cr_expect_eq(dedup_last(&dedup, 2), 0);
    cr_expect_eq(dedup_last(&dedup, DEDUP_MAX_SOURCES), 7);
    dedup_free(&dedup);
}

Test(input, a_batch_that_is_cut_short_or_newer_is_refused)
{
    struct buffer batch = {0}, taken = {0};
    struct error error;
    input_put_header(&batch, 0, 0);
    size_t header = batch.length;
    add_group(&batch, "p1 p2");
    for (size_t length = header + 1; length < batch.length; length++) {
        struct dedup dedup = {0};
        cr_expect_not(input_read((struct text){batch.data, length}, &dedup,
                                 &(struct input_visitor){&taken, .take = note_entry}, &error));
        dedup_free(&dedup);
    }
    batch.data[0]++;
    cr_expect_not(input_read(buffer_text(&batch), &(struct dedup){0},
                             &(struct input_visitor){&taken, .take = note_entry}, &error));
    cr_expect(strstr(error.message, "use a newer trawld"));
    buffer_free(&batch);
    buffer_free(&taken);
}

Test(input, what_waits_comes_out_by_time_and_then_by_stream_with_changes_last_also_from_a_checkpoint)
{
    enum {
        COUNT = 1000,
        TIMES = 50
    };
    struct reorder_queue queue = {0}, copy = {0};
    struct buffer saved = {0};
    for (uint64_t i = 0; i < COUNT; i++) {
        struct stamp stamp = {.id.number = i, .time = (nanos)(hash_word(i) % TIMES), .identity = ~i};
        cr_assert(reorder_queue_add(i < COUNT / 2 ? &queue : &copy, i % 7 ? QUEUED_EVENT : QUEUED_CHANGE, &stamp,
                                    TEXT("bytes")));
        if (i + 1 == COUNT / 2) {
            reorder_queue_write(&saved, &queue);
            cr_assert(reorder_queue_read(&(struct byte_reader){buffer_text(&saved)}, &copy));
        }
    }
    int64_t last = -1, count = 0;
    for (nanos time = 0; time < TIMES; time++) {
        for (struct queued *next; (next = reorder_queue_take(&copy, time)); free(next), count++) {
            int64_t rank = (2 * time + (next->kind == QUEUED_CHANGE)) * COUNT + (int64_t)next->stamp.id.number;
            cr_assert(next->stamp.time == time && rank > last && next->stamp.identity == ~next->stamp.id.number);
            cr_assert(text_equal((struct text){next->bytes, next->length}, TEXT("bytes")));
            last = rank;
        }
    }
    cr_expect(count == COUNT && !copy.bytes);
    reorder_queue_free(&queue);
    reorder_queue_free(&copy);
    buffer_free(&saved);
}
