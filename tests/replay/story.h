/* One stream of events, rules of every kind that match it often, and `trawlctl run` as the judge of what is right. */
#pragma once

#include "tests/daemon/support.h"

#define STORY_RULES                                                                                                    \
    "rule high onEvent A a getData a.n where a.v > 90\n"                                                               \
    "rule quiet onEvent B b getData b.n where b.v > 50 groupBy b.k suppress 5s\n"                                      \
    "rule both onEvent A a, B b getData a.n, b.n where a.k == b.k and a.v > b.v + 40\n"                                \
    "rule pair onEvent A a -> B b getData a.n, b.n where a.k == b.k and a.v > 70 within 3s\n"                          \
    "rule lone onEvent A a -> not B b getData a.n where a.k == b.k within 2s\n"                                        \
    "rule busy onEvent A a getData a.n, sum(a.v) as s, prev(a.v) as p within 4s groupBy a.k having count() >= 3\n"
#define STORY_RULE_COUNT 6

/* Event `n` has the time STORY_START + n * STORY_PACE, in milliseconds. */
#define STORY_START 1700000000000LL
#define STORY_PACE 100

/* JSON lines for the events from `first` up to `end`. The jumbled ones are up to a second out of order. */
const char *story(int first, int end);
const char *jumbled_story(int first, int end);
/* Events that match nothing, and are late enough to release all others and fire their deadlines. */
#define STORY_END "{\"type\":\"Z\",\"ts\":1710000000}\n{\"type\":\"Z\",\"ts\":1720000000}\n"

/* What `trawlctl run` finds. `lateness` may be NULL. */
json_t *run_offline(const char *rules, const char *events, const char *lateness);

/* The rules, times and data must agree, in any order; no id may repeat; and `rule_count` rules must have matched. */
void assert_same_matches(json_t *actual, json_t *expected, size_t rule_count);

/* Runs trawlctl, which must succeed, and returns its lines. */
json_t *ctl_lines(struct appliance *trawl, const char *const *arguments, const char *input);

/* Kills the dataplane alone, and waits for the next. */
void kill_dataplane(struct appliance *trawl);
