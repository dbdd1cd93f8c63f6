#include "base/events/match_record.h"
#include "ctl/delivery/dispatch.h"
#include "ctl/registry/subscription.h"
#include "tests/e2e/e2e.h"

#define SUBSCRIBERS 250
#define MOST 400000
#define NOISE 1000

static struct dispatch dispatch;
static struct subscriber subscribers[SUBSCRIBERS];
static uint16_t rule_at[MOST];
static uint64_t stored, expected[SUBSCRIBERS]; /* each has taken all that it wants before this position */
static size_t added;
static struct error error;

static void open_store(size_t retain_bytes)
{
    struct store_options options = STORE_DEFAULT_OPTIONS;
    options.retain_bytes = retain_bytes;
    dispatch.store = store_open(e2e_path("data"), &options, &error);
    cr_assert(dispatch.store, "%s", error.message);
}

static void close_nothing(UNUSED struct sink *sink)
{
}

static void close_store(void)
{
    for (size_t i = 0; i < added; i++) {
        dispatch_remove(&dispatch, &subscribers[i]);
        send_queue_close(&subscribers[i].queue);
        free(subscribers[i].subscription);
    }
    dispatch_destroy(&dispatch);
    store_close(dispatch.store);
}

TestSuite(dispatch, .fini = close_store);

/* Every other one names its rule by a glob. */
static void subscribe(uint64_t rule, uint64_t position)
{
    static const struct sink_class class = {.close = close_nothing};
    static struct sink sink = {&class, 1};
    const char *name = e2e_format("r%lu", rule);
    struct stored_subscription by_id = {.rules = &rule, .rule_count = 1}, by_glob = {.globs = {name, strlen(name) + 1}};
    subscribers[added] = (struct subscriber){subscription_copy(added % 2 ? &by_glob : &by_id), {&sink}};
    subscribers[added].subscription->id = rule;
    expected[added] = position;
    cr_assert(dispatch_add(&dispatch, &subscribers[added++], position, &error));
}

static void store_matches(uint16_t rule, size_t count)
{
    struct buffer record = {0};
    match_record_write(&record, &(struct notification){text_of(e2e_format("r%u", rule)), .data = {VALUE_OBJECT}});
    struct store_batch *batch = store_batch_create(dispatch.store);
    cr_assert_leq(stored + count, MOST);
    for (; count; count--, rule_at[stored++] = rule)
        store_add_notification(batch, &(struct stored_notification){rule, 1, .record = buffer_text(&record)});
    cr_assert(store_commit(batch, &error), "%s", error.message);
    buffer_free(&record);
}

static uint64_t read_all(void)
{
    uint64_t before = dispatch.work;
    while (dispatch_read(&dispatch, 0))
        continue;
    return dispatch.work - before;
}

/* Empties a queue, and checks that it held the next matches of its rule, with none left out. */
static size_t take(size_t which)
{
    struct subscriber *subscriber = &subscribers[which];
    size_t count = subscriber->queue.count;
    for (; subscriber->queue.first; send_queue_pop(&subscriber->queue), expected[which]++) {
        while (expected[which] < stored && rule_at[expected[which]] != subscriber->subscription->id)
            expected[which]++;
        const struct sink_message *message = &subscriber->queue.first->message;
        if (subscriber_cursor(subscriber) != expected[which] ||
            message->match.rule_id != subscriber->subscription->id ||
            strcmp(message->token.text, store_token(dispatch.store, expected[which] + 1).text) != 0)
            cr_assert_fail("subscriber %zu is at %lu, not %lu", which, subscriber_cursor(subscriber), expected[which]);
    }
    return count;
}

static size_t drain(size_t which)
{
    size_t total = 0;
    while (subscriber_cursor(&subscribers[which]) < stored) {
        read_all();
        total += take(which);
    }
    return total;
}

Test(dispatch, quiet_subscribers_cost_one_reading_between_them)
{
    open_store(GIB);
    for (uint64_t rule = 1; rule <= SUBSCRIBERS; rule++)
        subscribe(rule, 0);
    store_matches(NOISE, 200000);
    store_matches(7, 1);
    store_matches(8, 1);
    cr_assert_lt(read_all(), stored + 4UL * SUBSCRIBERS);
    for (size_t i = 0; i < SUBSCRIBERS; i++) {
        cr_assert_eq(take(i), i == 6 || i == 7);
        cr_assert_eq(subscriber_cursor(&subscribers[i]), stored);
    }
}

Test(dispatch, a_stalled_subscriber_holds_few_matches_and_delays_nobody_and_then_rejoins)
{
    open_store(GIB);
    subscribe(1, 0);
    subscribe(NOISE, 0);
    subscribe(NOISE, 0);
    store_matches(NOISE, 5000);
    store_matches(1, 1);
    cr_assert_lt(read_all(), stored + 1000);
    cr_assert_eq(take(0), 1);
    cr_assert_eq(drain(1), 5000);
    cr_assert(subscribers[2].queue.count < 100 && subscriber_cursor(&subscribers[2]) == 0);
    cr_assert_eq(drain(2), 5000);
    store_matches(2, 5000);
    cr_assert_lt(read_all(), 5000 + 100);
}

Test(dispatch, subscribers_at_different_places_catch_up_while_matches_keep_coming)
{
    open_store(GIB);
    store_matches(NOISE, 10000);
    for (uint64_t i = 0; i < 50; i++)
        subscribe(1, i * 100);
    while (dispatch.scans.count > 1) {
        store_matches(NOISE, 1000);
        store_matches(1, 1);
        dispatch_read(&dispatch, 0);
        for (size_t i = 0; i < added; i++)
            take(i);
    }
    for (size_t i = 0; i < added; i++) {
        drain(i);
        cr_assert_eq(expected[i], stored);
    }
}

Test(dispatch, of_those_that_retention_overtakes_only_one_that_lost_matches_counts_them)
{
    open_store(MIB);
    subscribe(1, 0);
    subscribe(2, 0);
    subscribe(NOISE, 0);
    read_all();
    store_matches(1, 3);
    store_matches(2, 3);
    store_matches(NOISE, 100000);
    store_trim(dispatch.store, clock_wall());
    cr_assert(drain(0) == 3 && drain(1) == 3);
    uint64_t lost = expected[2] = subscriber_cursor(&subscribers[2]);
    cr_assert(lost > 6 && subscribers[2].counts.expired > 0);
    cr_assert_eq(drain(2), stored - lost);
    cr_assert(!subscribers[0].counts.expired && !subscribers[1].counts.expired);
}
