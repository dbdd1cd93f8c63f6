#include "perf/workload/windows.h"

#include <stdlib.h>

#define START_SECONDS 1700000040 /* a whole minute */
#define SYMBOLS 10000

/* In microseconds since 1970. */
static int64_t start_event(struct generator *g, const char *type, int position, int events_a_second)
{
    int64_t time = START_SECONDS * (int64_t)1000000 + position * (int64_t)1000000 / events_a_second;
    buffer_printf(&g->events, "{\"type\":\"%s\",\"ts\":%lld.%06d", type, (long long)(time / 1000000),
                  (int)(time % 1000000));
    return time;
}

/* Open, high, low, close and volume for each symbol and minute, with one rule for each venue. */
void workload_bars(struct generator *g)
{
    int minutes = g->window ? g->window : 1, traded = 0;
    buffer_add_string(&g->rules, "event Trade (ts number, venue int, symbol string, price int, size int)\n");
    for (int i = 0; i < g->rule_count; i++)
        buffer_printf(&g->rules,
                      "rule b%d onEvent Trade t getData t.symbol, first(t.price) as open, max(t.price) as high,"
                      " min(t.price) as low, last(t.price) as close, sum(t.size) as volume where t.venue == %d"
                      " groupBy t.symbol every %dm\n",
                      i, i, minutes);
    bool has_bar[SYMBOLS] = {0};
    int64_t window = 0;
    for (int n = 0; n < g->event_count; n++) {
        int symbol = twister_range(&g->random, 0, SYMBOLS), price = twister_range(&g->random, 0, 10000);
        int64_t now = start_event(g, "Trade", n, 5000) / (minutes * (int64_t)60000000);
        buffer_printf(&g->events, ",\"venue\":%d,\"symbol\":\"S%X\",\"price\":%d,\"size\":%d}\n",
                      symbol % g->rule_count, symbol, price, twister_range(&g->random, 1, 1000));
        if (now != window) {
            g->notifications += (uint64_t)traded;
            memset(has_bar, 0, sizeof has_bar);
            window = now, traded = 0;
        }
        traded += !has_bar[symbol];
        has_bar[symbol] = true;
    }
    g->knows_notifications = true;
}

#define SERVICES 10
#define CALLS_A_SECOND (5 * SERVICES)

/* The services take turns, and one call in ten is marked. */
static void write_calls(struct generator *g)
{
    for (int n = 0; n < g->event_count; n++) {
        int millis = twister_range(&g->random, 1, 100000), path = twister_range(&g->random, 0, 1000);
        start_event(g, "Call", n, CALLS_A_SECOND);
        buffer_printf(&g->events, ",\"site\":%d,\"service\":%d,\"millis\":%d,\"path\":%d,\"marked\":%d}\n",
                      n % SERVICES % g->rule_count, n % SERVICES, millis, path, n / SERVICES % 10 == 0);
    }
    g->knows_notifications = true;
}

#define CALL_DECLARATION "event Call (ts number, site int, service int, millis int, path int, marked int)\n"

/* A window that hops by a second. Every service has calls in every second, so each whole second ends one for each. */
void workload_hops(struct generator *g)
{
    buffer_add_string(&g->rules, CALL_DECLARATION);
    for (int i = 0; i < g->rule_count; i++)
        buffer_printf(&g->rules,
                      "rule h%d onEvent Call c getData c.service, sum(c.millis) as busy, max(c.millis) as worst,"
                      " first(c.millis) as oldest where c.site == %d groupBy c.service within %ds every 1s\n",
                      i, i, g->window ? g->window : 60);
    write_calls(g);
    g->notifications = (uint64_t)(g->event_count - 1) / CALLS_A_SECOND * SERVICES;
}

/* The dearest aggregates, in a window that slides by count. */
void workload_spreads(struct generator *g)
{
    buffer_add_string(&g->rules, CALL_DECLARATION);
    for (int i = 0; i < g->rule_count; i++)
        buffer_printf(&g->rules,
                      "rule s%d onEvent Call c getData c.service, stddev(c.millis) as spread,"
                      " percentile(c.millis, 99) as slow, top(c.path, 3) as paths where c.site == %d"
                      " groupBy c.service within %d events having c.marked == 1\n",
                      i, i, g->window ? g->window : 1000);
    write_calls(g);
    for (int n = 0; n < g->event_count; n++)
        g->notifications += n / SERVICES % 10 == 0;
}

#define LEVEL_EVENTS 20
#define LOWEST_LEVEL 13000

/* Rules that differ only in a constant of `having`, over 10,000 meters. */
void workload_levels(struct generator *g)
{
    struct meter {
        int readings[LEVEL_EVENTS], count, sum;
    } *meters = calloc(SYMBOLS, sizeof *meters);
    g->events.failed |= !meters;
    buffer_add_string(&g->rules, "event Reading (ts number, meter int, watts int)\n");
    for (int i = 0; i < g->rule_count; i++)
        buffer_printf(&g->rules,
                      "rule v%d onEvent Reading r getData r.meter groupBy r.meter within %d events"
                      " having count() == %d and sum(r.watts) > %d\n",
                      i, LEVEL_EVENTS, LEVEL_EVENTS, LOWEST_LEVEL + 100 * i);
    for (int n = 0; meters && n < g->event_count; n++) {
        int id = twister_range(&g->random, 0, SYMBOLS), watts = twister_range(&g->random, 0, 1000);
        start_event(g, "Reading", n, 100000);
        buffer_printf(&g->events, ",\"meter\":%d,\"watts\":%d}\n", id, watts);
        struct meter *meter = &meters[id];
        int *oldest = &meter->readings[meter->count++ % LEVEL_EVENTS];
        meter->sum += watts - *oldest;
        *oldest = watts;
        if (meter->count >= LEVEL_EVENTS && meter->sum > LOWEST_LEVEL)
            g->notifications += (uint64_t)LESSER((meter->sum - LOWEST_LEVEL + 99) / 100, g->rule_count);
    }
    g->knows_notifications = true;
    free(meters);
}
