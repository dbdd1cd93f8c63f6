#include "ctl/tool/event_sort.h"

#include "base/number.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define COUNT 20000
#define LONGEST 10000

static nanos time_of(uint64_t position)
{
    return (nanos)(hash_word(position) % 500) - 250;
}

/* A few are longer than a run's share of the memory. */
static size_t length_of(uint64_t position)
{
    return position % 997 ? position % 7 : LONGEST;
}

static bool add_events(struct event_sort *sort, struct error *error)
{
    static const char padding[LONGEST];
    struct value exact;
    cr_assert(number_parse(TEXT("1700000000.123456789"), &exact));
    struct member sender = member_of(TEXT("sender"), value_string(TEXT("s")));
    struct value acl = value_object(&sender, 1);
    for (uint64_t position = 1; position <= COUNT; position++) {
        struct member members[] = {member_of(TEXT("type"), value_int((int64_t)position)),
                                   member_of(TEXT("pad"), value_string((struct text){padding, length_of(position)})),
                                   member_of(TEXT("ts"), exact)};
        struct event event = {TEXT("T"), NULL, members, COUNT_OF(members), position % 2 ? &acl : NULL};
        if (!event_sort_add(sort, &(struct sorted_event){event, time_of(position), position}, error))
            return false;
    }
    return true;
}

static bool is_as_added(const struct sorted_event *sorted)
{
    const struct event *event = &sorted->event;
    return text_equal(event->type, TEXT("T")) && sorted->time == time_of(sorted->position) &&
           event_find(event, TEXT("type"))->integer == (int64_t)sorted->position &&
           event_find(event, TEXT("pad"))->length == length_of(sorted->position) &&
           number_digits(event_find(event, TEXT("ts"))).digits == 1700000000123456789 &&
           (event_find(event, TEXT("acl.sender")) != NULL) == sorted->position % 2;
}

static void expect_sorted(size_t memory)
{
    struct error error;
    struct event_sort *sort = event_sort_create(memory, NULL, &error);
    cr_assert(sort && add_events(sort, &error), "%s", error.message);
    struct sorted_event last = {.time = NANOS_MIN};
    const struct sorted_event *next;
    size_t good = 0;
    for (; event_sort_next(sort, &next, &error) && next && is_as_added(next); last = *next, good++)
        if (next->time < last.time || (next->time == last.time && next->position <= last.position))
            break;
    cr_expect(good == COUNT && !next, "only %zu came back in order", good);
    event_sort_free(sort);
}

Test(event_sort, in_memory)
{
    setenv("TMPDIR", "/absent", 1);
    expect_sorted(64 * MIB);
}

Test(event_sort, through_many_runs_on_disk)
{
    expect_sorted(16 * KIB);
}

Test(event_sort, a_folder_that_cannot_be_used_is_named)
{
    struct error error;
    setenv("TMPDIR", "/absent", 1);
    struct event_sort *sort = event_sort_create(16 * KIB, NULL, &error);
    cr_expect(sort && !add_events(sort, &error) && strstr(error.message, "/absent: No such file"));
    event_sort_free(sort);
}
