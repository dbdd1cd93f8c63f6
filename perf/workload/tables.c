/* The address space is cut into blocks, and a listed block's rows follow from its number. So the row that an address
 * must find is worked out from those few rows alone, with no table. */
#include "perf/workload/tables.h"

#include "base/address.h"
#include "base/hash.h"
#include "perf/workload/generator.h"

#define DEFAULT_ROWS 10000000
#define NESTED_ROWS 4
#define FEEDS_PER_RULE 5

struct listed_row {
    struct network network;
    int feed;
};

static void set_bits(struct network *network, unsigned from, unsigned to, uint64_t bits)
{
    for (unsigned bit = to; bit-- > from; bits = bits >> 1 | bits << 63) {
        uint8_t mask = (uint8_t)(0x80 >> bit % 8);
        network->bytes[bit / 8] =
            (uint8_t)(bits & 1 ? network->bytes[bit / 8] | mask : network->bytes[bit / 8] & ~mask);
    }
}

/* An odd factor scatters the numbers without bringing two together. Among networks, one block in five is IPv6. */
static struct network block_at(uint32_t number, bool of_networks)
{
    bool is_six = of_networks && number % 5 == 0;
    struct network block = {.size = is_six ? 16 : 4, .prefix = of_networks && !is_six ? 24 : 32};
    set_bits(&block, 0, block.prefix, number * UINT64_C(2654435761));
    return block;
}

/* Each row of a block is longer than the one before, and inside it. Returns how many there are. */
static int rows_of(const struct generator *g, uint32_t number, bool of_networks, struct listed_row *rows)
{
    struct network address = block_at(number, of_networks);
    unsigned prefix = address.prefix, step = address.size == 16 ? 8 : 2;
    set_bits(&address, prefix, address.size * 8U, hash_word(number));
    int count = of_networks ? NESTED_ROWS : 1;
    for (int i = 0; i < count; i++) {
        uint64_t chance = hash_combine(number, (uint64_t)i);
        prefix += of_networks ? (i > 0) + chance % step : 0;
        rows[i] = (struct listed_row){address, (int)((chance >> 8) % ((uint64_t)g->rule_count * FEEDS_PER_RULE))};
        network_truncate(&rows[i].network, prefix);
    }
    return count;
}

/* Half of the events are for blocks that are listed, and most of those fall in one or more of the block's rows. */
static void write_event(struct generator *g, uint32_t listed, bool of_networks)
{
    uint32_t number = (uint32_t)twister_range(&g->random, 0, (int)listed * 2);
    struct listed_row rows[NESTED_ROWS];
    int count = rows_of(g, number, of_networks, rows), near = twister_range(&g->random, 0, count), feed = -1;
    struct network address = rows[near].network;
    set_bits(&address, address.prefix, address.size * 8U, hash_word((uint64_t)twister_range(&g->random, 0, INT32_MAX)));
    address.prefix = (uint8_t)(address.size * 8);
    for (int i = 0; number < listed && i < count; i++)
        feed = network_contains(&rows[i].network, &address) ? rows[i].feed : feed;
    g->notifications += feed >= 0 && feed < g->rule_count;
    char room[NETWORK_TEXT_BYTES];
    struct text text = network_text(&address, room);
    buffer_printf(&g->events, "{\"type\":\"Conn\",\"dst\":\"%.*s\",\"port\":%d}\n", TEXT_ARGS(text),
                  twister_range(&g->random, 1, 65536));
}

static void generate(struct generator *g, bool of_networks)
{
    buffer_add_string(&g->rules,
                      "event Conn (dst string, port int)\ntable " WORKLOAD_TABLE " (net network, feed int)\n");
    for (int i = 0; i < g->rule_count; i++)
        buffer_printf(&g->rules,
                      "rule t%d onEvent Conn c getData c.dst, c.port where " WORKLOAD_TABLE "[c.dst].feed == %d\n", i,
                      i);
    int wanted = g->row_count ? g->row_count : DEFAULT_ROWS;
    uint32_t listed = (uint32_t)(of_networks ? (wanted + NESTED_ROWS - 1) / NESTED_ROWS : wanted);
    buffer_add_string(&g->rows, "net,feed\n");
    for (uint32_t number = 0; number < listed; number++) {
        struct listed_row rows[NESTED_ROWS];
        for (int i = 0, count = rows_of(g, number, of_networks, rows); i < count; i++) {
            char room[NETWORK_TEXT_BYTES];
            buffer_add_text(&g->rows, network_text(&rows[i].network, room));
            buffer_printf(&g->rows, ",%d\n", rows[i].feed);
        }
    }
    for (int n = 0; n < g->event_count; n++)
        write_event(g, listed, of_networks);
    g->knows_notifications = true;
}

void workload_addresses(struct generator *g)
{
    generate(g, false);
}

void workload_networks(struct generator *g)
{
    generate(g, true);
}
