#include "tests/replay/story.h"

#include "base/hash.h"

#include <signal.h>

static const char *write_story(int first, int end, unsigned jitter)
{
    struct buffer out = {0};
    for (int n = first; n < end; n++) {
        uint64_t random = hash_word((uint64_t)n + 1);
        buffer_printf(&out, "{\"type\":\"%c\",\"ts\":%lld,\"n\":%d,\"k\":%d,\"v\":%d}\n", random & 1 ? 'A' : 'B',
                      STORY_START + (long long)n * STORY_PACE + (long long)((random >> 40) % jitter), n,
                      (int)((random >> 8) % 7), (int)((random >> 16) % 100));
    }
    const char *kept = e2e_format("%s", buffer_string(&out));
    buffer_free(&out);
    return kept;
}

const char *story(int first, int end)
{
    return write_story(first, end, 1);
}

const char *jumbled_story(int first, int end)
{
    return write_story(first, end, 1000);
}

json_t *run_offline(const char *rules, const char *events, const char *lateness)
{
    struct run run = e2e_run(ARGS(e2e_program("trawlctl"), "run", e2e_write("offline.rdl", rules),
                                  e2e_write("offline.jsonl", events), lateness ? "--lateness" : NULL, lateness),
                             NULL);
    cr_assert_eq(run.status, 0, "%s", run.err);
    return e2e_json_lines(run.out);
}

static void count_in(json_t *counts, const char *key, int change)
{
    json_object_set_new(counts, key, json_integer(json_integer_value(json_object_get(counts, key)) + change));
}

static void count_matches(json_t *counts, json_t *list, int change)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *match = json_array_get(list, i);
        json_t *essence = json_pack("[OOO]", e2e_at(match, "rule"), e2e_at(match, "time"), e2e_at(match, "data"));
        char *key = json_dumps(essence, JSON_COMPACT);
        count_in(counts, key, change);
        free(key);
        json_decref(essence);
    }
}

static size_t count_different(json_t *list, const char *member)
{
    json_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(list); i++)
        count_in(seen, e2e_string(json_array_get(list, i), member), 1);
    size_t count = json_object_size(seen);
    json_decref(seen);
    return count;
}

void assert_same_matches(json_t *actual, json_t *expected, size_t rule_count)
{
    json_t *counts = json_object();
    count_matches(counts, actual, 1);
    count_matches(counts, expected, -1);
    for (void *item = json_object_iter(counts); item; item = json_object_iter_next(counts, item)) {
        json_int_t surplus = json_integer_value(json_object_iter_value(item));
        if (surplus)
            cr_assert_fail("%s is %s; there are %zu matches for %zu", json_object_iter_key(item),
                           surplus > 0 ? "extra" : "missing", json_array_size(actual), json_array_size(expected));
    }
    json_decref(counts);
    cr_assert_eq(count_different(actual, "id"), json_array_size(actual));
    cr_assert_eq(count_different(actual, "rule"), rule_count);
}

json_t *ctl_lines(struct appliance *trawl, const char *const *arguments, const char *input)
{
    struct run run = appliance_ctl(trawl, arguments, input);
    cr_assert_eq(run.status, 0, "%s", run.err);
    return e2e_json_lines(run.out);
}

void kill_dataplane(struct appliance *trawl)
{
    long long restarts = appliance_stat(trawl, "dataplane_restarts");
    cr_assert_eq(kill(appliance_dataplane_pid(trawl), SIGKILL), 0);
    WAIT_UNTIL(appliance_stat(trawl, "dataplane_restarts") > restarts);
}
