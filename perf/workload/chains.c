#include "perf/workload/chains.h"

#define SYMBOLS 10000
#define BLOCK_SIZE 500
#define BLOCKS_A_REPORT 10

/* One rule picks the large trades, which are half of all, and another sums them for each symbol. Apart, the second
 * rule's events are in the input, each after its trade, and come on top of the number asked for. */
static void generate(struct generator *g, bool is_chained)
{
    buffer_add_string(&g->rules, "event Trade (symbol string, price int, size int)\n"
                                 "event Block (symbol string, size int)\n");
    buffer_printf(&g->rules, "rule large onEvent Trade t getData t.symbol, t.size where t.size >= %d%s\n", BLOCK_SIZE,
                  is_chained ? " emit Block" : "");
    buffer_printf(
        &g->rules,
        "rule volume onEvent Block b getData b.symbol, sum(b.size) as size groupBy b.symbol every %d events\n",
        BLOCKS_A_REPORT);
    int blocks[SYMBOLS] = {0};
    for (int n = 0; n < g->event_count; n++) {
        int symbol = twister_range(&g->random, 0, SYMBOLS), price = twister_range(&g->random, 0, 10000);
        int size = twister_range(&g->random, 0, 2 * BLOCK_SIZE);
        buffer_printf(&g->events, "{\"type\":\"Trade\",\"symbol\":\"S%X\",\"price\":%d,\"size\":%d}\n", symbol, price,
                      size);
        if (size < BLOCK_SIZE)
            continue;
        if (!is_chained)
            buffer_printf(&g->events, "{\"type\":\"Block\",\"symbol\":\"S%X\",\"size\":%d}\n", symbol, size);
        g->notifications += 1 + (++blocks[symbol] % BLOCKS_A_REPORT == 0);
    }
    g->knows_notifications = true;
}

void workload_chain(struct generator *g)
{
    generate(g, true);
}

void workload_apart(struct generator *g)
{
    generate(g, false);
}
