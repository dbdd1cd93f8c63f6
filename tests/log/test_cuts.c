/* Kills an appliance under load, and checks that its store has exactly the notifications of the events in its log. */
#include "codec/json.h"
#include "codec/stored_match.h"
#include "storage/event_log.h"
#include "tests/daemon/support.h"
#include "tests/dataplane/traffic.h"
#include "tests/log/publisher.h"
#include "tests/matcher/rig.h"

#include <signal.h>

#define SENDERS 8
#define RULES                                                                                                          \
    "rule some onEvent A a getData a.n where a.k == 1\n"                                                               \
    "rule pair onEvent A a -> B b getData a.n, b.n where a.k == b.k within 300us\n"                                    \
    "rule lone onEvent A a -> not B b getData a.n where a.k == b.k within 200us\n"
#define LATE_RULE "rule late onEvent B b getData b.n"

static struct error error;

/* Events 20 µs apart by their own times, a little out of order. */
static void send_events(struct test_publisher *senders, unsigned from, unsigned to)
{
    for (unsigned n = from; n < to; n++) {
        uint64_t random = hash_word(n + 1);
        char event[128];
        snprintf(event, sizeof event, "(%c :n %u :k %lu :ts %lu)", random & 1 ? 'A' : 'B', n, random / 2 % 16,
                 1700000000000000 + (n + random / 32 % 4) * 20);
        publisher_send(&senders[n % SENDERS], n / SENDERS + 1, event);
    }
}

static void note_replayed(void *out, const struct notification *notification)
{
    buffer_add_text(out, notification->rule);
    json_write_value(out, &notification->data);
    buffer_add_char(out, '\0');
}

/* Writes a stored notification as the rig would, but for the ids, which name lanes that the rig lacks. */
static void note_stored(struct buffer *out, const struct stored_notification *stored)
{
    struct stored_match match;
    cr_assert(stored_match_read(&match, stored->record, &(struct error){0}));
    note_replayed(out, &match.parsed.notification);
    stored_match_free(&match);
}

static void replay(struct store *store, const struct logged_epoch *epoch, struct rig *rig)
{
    struct event_reader *reader = event_reader_create(store, epoch->first, epoch->end, &error);
    uint32_t first_generation = epoch->generation + 1;
    bool has_late_rule = false;
    for (struct logged_burst burst;;) {
        cr_assert(event_reader_next(reader, &burst, &error), "%s", error.message);
        if (!burst.count)
            break;
        cr_assert(!burst.after_gap && burst.first.epoch == epoch->number);
        if (burst.generation > first_generation && !has_late_rule)
            rig_add(rig, LATE_RULE);
        has_late_rule |= burst.generation > first_generation;
        pipeline_submit(rig->core, burst.datagrams, burst.count, burst.arrived);
    }
    event_reader_free(reader);
    pipeline_poll(rig->core, epoch->clock);
}

static void check_store(const struct appliance *trawl, uint64_t acknowledged)
{
    struct store *store = store_open(trawl->data, &STORE_DEFAULT_OPTIONS, &error);
    struct logged_epoch epoch;
    cr_assert(store && event_log_epoch(store, 1, &epoch, &error), "%s", error.message);
    cr_assert_geq(epoch.end, acknowledged);
    struct pipeline_options options = epoch.event_clock ? rig_event_clock() : pipeline_default_options();
    options.lateness = epoch.lateness;
    struct rig *rig = rig_create(options, RULES);
    pipeline_attach(rig->pipeline, 0, &(struct pipeline_sink){&rig->matches, note_replayed}, &rig->counters);
    replay(store, &epoch, rig);
    const char *expected = e2e_format("%s", rig_take(rig));
    ASSERT_HAS(expected, "lone{");

    struct store_reader *reader = store_reader_open(store, (struct store_place){0}, (struct store_filter){0}, &error);
    for (struct stored_notification stored; store_reader_position(reader) < store_stats(store).end;) {
        cr_assert(store_reader_next(reader, &stored, &error), "%s", error.message);
        note_stored(&rig->matches, &stored);
    }
    const char *stored = rig_take(rig);
    size_t same = 0;
    while (stored[same] && stored[same] == expected[same])
        same++;
    cr_assert(stored[same] == expected[same], "stored <%.100s>, but the log gives <%.100s>",
              stored + same - LESSER(same, 30), expected + same - LESSER(same, 30));
    store_reader_free(reader);
    rig_destroy(rig);
    store_close(store);
}

static void check_cut(const char *const *flags, bool changes_rules, int signal)
{
    struct appliance *trawl = appliance_start(flags);
    appliance_add_rules(trawl, RULES);
    struct test_publisher senders[SENDERS];
    for (unsigned i = 0; i < SENDERS; i++)
        senders[i] = publisher_of(trawl, i + 1);
    send_events(senders, 0, 20 * SENDERS);
    for (unsigned i = 0; i < SENDERS; i++)
        AWAIT_ACKNOWLEDGED(&senders[i], 20);
    pid_t dataplane = appliance_dataplane_pid(trawl);
    if (changes_rules)
        process_start(ARGS(e2e_program("trawlctl"), "--server", trawl->url, "rule", "add", "-"), LATE_RULE);
    send_events(senders, 20 * SENDERS, 2000 + arc4random_uniform(8000));
    if (signal == SIGKILL) {
        /* Stopped first, so that trawld reads what a dataplane left in the middle of its work. */
        kill(dataplane, SIGSTOP);
        appliance_stat(trawl, "notifications_stored");
        kill(trawl->process->pid, SIGKILL);
        kill(dataplane, SIGKILL);
        process_wait(trawl->process);
    } else {
        appliance_stop(trawl);
    }
    uint64_t acknowledged = 0;
    for (unsigned i = 0; i < SENDERS; i++)
        acknowledged += publisher_poll(&senders[i]).acknowledged;
    check_store(trawl, acknowledged);
}

Test(cuts, one_core_while_rules_change)
{
    check_cut(NULL, true, SIGKILL);
}

Test(cuts, a_lane_and_a_helper)
{
    check_cut(ARGS("--cores", two_cpus()), true, SIGKILL);
}

Test(cuts, two_lanes)
{
    check_cut(ARGS("--cores", two_cpus(), "--lanes", "2"), false, SIGKILL);
}

Test(cuts, the_event_clock_on_two_cores)
{
    check_cut(ARGS("--cores", two_cpus(), "--clock", "event", "--lateness", "0s"), true, SIGKILL);
}

Test(cuts, lateness_on_two_cores)
{
    check_cut(ARGS("--cores", two_cpus(), "--clock", "event", "--lateness", "1ms"), false, SIGKILL);
}

Test(cuts, lateness_and_an_orderly_stop)
{
    check_cut(ARGS("--cores", two_cpus(), "--clock", "event", "--lateness", "1ms"), false, SIGTERM);
}
