/* Reliable publishing and retention, against a real trawld. */
#include "storage/event_log.h"
#include "tests/daemon/support.h"
#include "tests/log/publisher.h"

#include <signal.h>

static struct appliance *start_hot(const char *const *flags)
{
    struct appliance *trawl = appliance_start(flags);
    appliance_add_rules(trawl, HOT_RULE);
    return trawl;
}

Test(publishing, messages_are_matched_once_and_in_order)
{
    struct appliance *trawl = start_hot(NULL);
    struct test_publisher publisher = publisher_of(trawl, 7);
    publisher_send(&publisher, 3, "(heat 33)");
    publisher_send(&publisher, 3, "(heat 33)");
    publisher_send(&publisher, 2, "(heat 32)(cold 1)");
    publisher_send(&publisher, 1, "(heat 31)");
    publisher_send(&publisher, 1, "(heat 31)");
    AWAIT_ACKNOWLEDGED(&publisher, 3);
    cr_assert_str_eq(matches(trawl, ""), "hot=31 hot=32 hot=33");
    WAIT_UNTIL(appliance_stat(trawl, "reliable_duplicates") == 2);
    cr_assert_eq(appliance_stat(trawl, "reliable_messages"), 3);
    cr_assert_eq(appliance_stat(trawl, "reliable_reordered"), 2);
    cr_assert_eq(appliance_stat(trawl, "events_logged"), 4);
    appliance_stop(trawl);
}

Test(publishing, duplicates_are_known_after_either_process_is_killed)
{
    struct appliance *trawl = start_hot(NULL);
    struct test_publisher publisher = publisher_of(trawl, 7);
    publisher_send(&publisher, 1, "(heat 31)");
    AWAIT_ACKNOWLEDGED(&publisher, 1);
    appliance_kill(trawl);
    appliance_restart(trawl);

    publisher = publisher_of(trawl, 7);
    publisher_send(&publisher, 1, "(heat 31)");
    publisher_send(&publisher, 2, "(heat 32)");
    AWAIT_ACKNOWLEDGED(&publisher, 2);
    kill(appliance_dataplane_pid(trawl), SIGKILL);
    WAIT_UNTIL(appliance_stat(trawl, "dataplane_restarts") == 1);

    publisher = publisher_of(trawl, 7);
    publisher_send(&publisher, 2, "(heat 32)");
    AWAIT_ACKNOWLEDGED(&publisher, 2);
    cr_assert_eq(publisher.status.epoch, 3);
    cr_assert_str_eq(matches(trawl, ""), "hot=31 hot=32");
    appliance_stop(trawl);
}

Test(publishing, a_bad_event_is_acknowledged_and_reported)
{
    struct appliance *trawl = start_hot(NULL);
    struct test_publisher publisher = publisher_of(trawl, 7);
    publisher_send(&publisher, 1, "(heat 31)\n{\"type\":\"cold\",}\n(heat 32)");
    AWAIT_ACKNOWLEDGED(&publisher, 1);
    cr_assert_eq(publisher.status.rejected, 1);
    ASSERT_HAS(publisher.rejection, "1.1 bad_json: ");
    appliance_kill(trawl);
    appliance_restart(trawl);
    publisher = publisher_of(trawl, 7);
    WAIT_UNTIL(publisher_ask(&publisher).rejected == 1);
    cr_assert_str_eq(matches(trawl, ""), "hot=31 hot=32");
    appliance_stop(trawl);
}

Test(publishing, is_refused_with_the_log_off)
{
    struct appliance *trawl = start_hot(ARGS("--no-event-log"));
    struct test_publisher publisher = publisher_of(trawl, 7);
    publisher_send(&publisher, 1, "(heat 31)");
    WAIT_UNTIL(publisher_poll(&publisher).refusal == RELIABLE_LOG_OFF);
    publish(trawl, "(heat 32)");
    cr_assert_str_eq(matches(trawl, ""), "hot=32");
    cr_assert_eq(appliance_stat(trawl, "log_messages_kept") + appliance_stat(trawl, "drops.not_logged"), 0);
    appliance_stop(trawl);
}

/* The logged messages of a stopped appliance, as "NUMBER:BYTES ". */
static const char *logged(const struct appliance *trawl)
{
    struct error error;
    struct store *store = store_open(trawl->data, &STORE_DEFAULT_OPTIONS, &error);
    cr_assert(store, "%s", error.message);
    struct event_reader *reader = event_reader_create(store, event_log_extent(store).first, UINT64_MAX, &error);
    const char *all = "";
    for (struct logged_burst burst; event_reader_next(reader, &burst, &error) && burst.count;)
        for (size_t i = 0; i < burst.count; i++)
            all = e2e_format("%s%lu:%.*s ", all, burst.first.number + i, (int)burst.datagrams[i].length,
                             burst.datagrams[i].bytes);
    event_reader_free(reader);
    store_close(store);
    return all;
}

Test(logging, keeps_what_no_rule_wants_and_what_is_malformed)
{
    struct appliance *trawl = start_hot(NULL);
    publish(trawl, "(heat 31)");
    appliance_send(trawl, "(cold 1)");
    appliance_send(trawl, "\xb8 is no envelope, though it starts as one");
    WAIT_UNTIL(appliance_stat(trawl, "events_received") == 3);
    cr_assert_eq(appliance_stat(trawl, "events_rejected"), 1);
    appliance_stop(trawl);
    cr_assert_str_eq(logged(trawl), "1:(heat 31) 2:(cold 1) 3:\xb8 is no envelope, though it starts as one ");
}

Test(logging, a_type_can_be_kept_for_less_time)
{
    struct appliance *trawl = appliance_start(NULL);
    appliance_add_rules(trawl, "event Noise (n int)\nevent Hiss extends Noise ()\nevent Hum extends Noise ()");
    publish(trawl, e2e_format("(Noise %200d)\n(heat 2)\n(Hiss 3)\n(Noise 4)(heat 4)\n(Hum 5)\n(Noise 6)(Hiss 6)", 1));
    long long bytes = appliance_stat(trawl, "log_bytes");
    appliance_stop(trawl);
    trawl->flags = ARGS("--retain-type", "Noise=1ms", "--retain-type", "Hum=1d");
    appliance_restart(trawl);
    WAIT_UNTIL(appliance_stat(trawl, "log_bytes") < bytes);
    appliance_stop(trawl);
    cr_assert_str_eq(logged(trawl), "2:(heat 2) 4:(Noise 4)(heat 4) 5:(Hum 5) ");
}
