/* Retention by size, against a record of all that was stored. */
#include "storage/reader.h"
#include "tests/e2e/e2e.h"

#include <stdio.h>

#define HOUR (3600 * SECOND)
#define RULES 6
#define MOST 60000
#define BLOCK_BYTES (33 * KIB)

static const struct store_options options = {HOUR, MIB, STORE_MIN_RESERVE, HOUR, GIB};
static struct error error;
static uint8_t rule_at[MOST];
static uint64_t stored;

static struct store *open_store(void)
{
    struct store *store = store_open(e2e_path("data"), &options, &error);
    cr_assert(store, "%s", error.message);
    return store;
}

/* Each takes about 200 bytes, and holds its position. */
static void add(struct store_batch *batch, uint8_t rule)
{
    char json[256];
    cr_assert_lt(stored, MOST);
    snprintf(json, sizeof json, "{\"rule\":\"r%u\",\"n\":\"%0175lu\"}", rule, stored);
    store_add_notification(batch, &(struct stored_notification){rule, 1, .record = text_of(json)});
    rule_at[stored++] = rule;
}

static void store_many(struct store *store, uint8_t rule, int count)
{
    struct store_batch *batch = store_batch_create(store);
    while (count--)
        add(batch, rule);
    cr_assert(store_commit(batch, &error), "%s", error.message);
    store_trim(store, clock_wall());
}

/* By name, which a record of loss must therefore keep. */
static bool is_of_rule(const void *rule, const struct stored_notification *match)
{
    return match->record.length > 11 && match->record.data[10] == '0' + *(const uint8_t *)rule;
}

/* Checks that the rule has lost only its oldest, and that a reader is told so exactly when it has. Returns how many it
 * has left. */
static uint64_t count_kept(struct store *store, uint8_t rule)
{
    struct store_filter filter = {is_of_rule, &rule};
    struct store_reader *reader = store_reader_open(store, (struct store_place){0, STORE_ACCEPT_ALL}, filter, &error);
    uint64_t count = 0, oldest = stored, after_oldest = 0, last_lost = UINT64_MAX;
    for (struct stored_notification match; store_reader_position(reader) < stored;) {
        enum store_read read = store_reader_next(reader, &match, &error);
        uint64_t position = store_reader_position(reader) - 1;
        if (read == STORE_READ_PASSED)
            continue;
        if (!read || rule_at[position] != rule || strtoull(match.record.data + 18, NULL, 10) != position)
            cr_assert_fail("at %lu: %s", position, error.message);
        oldest = count++ ? oldest : position;
    }
    store_reader_free(reader);
    for (uint64_t position = 0; position < stored; position++) {
        after_oldest += rule_at[position] == rule && position >= oldest;
        last_lost = rule_at[position] == rule && position < oldest ? position : last_lost;
    }
    cr_assert_eq(count, after_oldest);
    if (last_lost != UINT64_MAX)
        cr_assert(!store_check_kept(store, (struct store_place){last_lost}, filter, &error) &&
                  error.code == STORE_EXPIRED);
    struct store_place after = {GREATER(last_lost + 1, store_stats(store).start)};
    cr_assert(store_check_kept(store, after, filter, &error), "%s", error.message);
    return count;
}

static void check_totals(struct store *store)
{
    uint64_t count = 0;
    for (uint8_t rule = 0; rule < RULES; rule++)
        count += count_kept(store, rule);
    struct store_stats stats = store_stats(store);
    cr_assert_eq(stats.count, count);
    cr_assert_leq(stats.bytes, MIB + BLOCK_BYTES);
}

Test(retention, the_only_match_of_a_rare_rule_stays_until_it_is_old)
{
    struct store *store = open_store();
    store_many(store, 0, 100);
    store_many(store, 1, 1);
    nanos between = clock_wall() + 1;
    for (int round = 0; round < 5; round++)
        store_many(store, 0, 4000);
    cr_assert_eq(store_stats(store).expired, stored - store_stats(store).count);
    store_close(store);
    store = open_store();
    store_many(store, 0, 4000);
    cr_assert_eq(count_kept(store, 1), 1);
    cr_assert_gt(count_kept(store, 0), 5000);
    check_totals(store);

    store_trim(store, between + HOUR);
    cr_assert_eq(count_kept(store, 1), 0);
    cr_assert_gt(count_kept(store, 0), 5000);
    store_close(store);
}

Test(retention, a_rule_gives_way_once_it_is_among_the_biggest)
{
    struct store *store = open_store();
    store_many(store, 1, 2000);
    for (int round = 0; round < 10; round++)
        store_many(store, 0, 1000);
    cr_assert_eq(count_kept(store, 1), 2000);
    for (int round = 0; round < 60; round++)
        store_many(store, (uint8_t)(2 + round % 3), 250);
    for (uint8_t rule = 1; rule <= 4; rule++) {
        uint64_t kept = count_kept(store, rule);
        cr_assert(kept > 800 && kept < 1500, "rule %u has %lu", rule, kept);
    }
    check_totals(store);
    store_close(store);
}

Test(retention, a_reader_that_is_overtaken_counts_what_it_missed)
{
    struct store *store = open_store();
    store_many(store, 1, 1);
    struct store_reader *reader = store_reader_open(store, (struct store_place){0}, (struct store_filter){0}, &error);
    store_many(store, 0, 10000);
    struct stored_notification match;
    cr_assert(!store_reader_next(reader, &match, &error) && error.code == STORE_EXPIRED);
    cr_assert(store_reader_accept_loss(reader, &error));
    cr_assert(store_reader_next(reader, &match, &error) == STORE_READ_FOUND && match.rule_id == 1);
    while (store_reader_position(reader) < stored && store_reader_next(reader, &match, &error))
        continue;
    cr_assert_eq(store_reader_take_missed(reader), store_stats(store).expired);
    store_reader_free(reader);
    store_close(store);
}

Test(retention, rules_at_changing_rates_lose_only_their_oldest)
{
    struct store *store = open_store();
    unsigned seed = 1;
    for (int round = 0; round < 40; round++) {
        struct store_batch *batch = store_batch_create(store);
        for (int count = rand_r(&seed) % 2500; count; count--)
            add(batch, rand_r(&seed) % 500 ? (uint8_t)((round / 6 + __builtin_ctz(rand_r(&seed) | 8)) % (RULES - 1))
                                           : RULES - 1);
        cr_assert(store_commit(batch, &error));
        if (round % 13 == 12) {
            store_close(store);
            store = open_store();
        }
        store_trim(store, clock_wall());
        check_totals(store);
    }
    uint8_t rare = RULES - 1;
    cr_assert(store_check_kept(store, (struct store_place){0}, (struct store_filter){is_of_rule, &rare}, &error));
    cr_assert_gt(stored - store_stats(store).count, 30000);
    store_close(store);
}
