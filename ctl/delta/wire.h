/* What the node that runs a query and the nodes that hold edges say to each other. Numbers are little-endian, and a
 * text is a 32-bit length and its bytes.
 *
 * A question is WIRE_VERSION, an operation, the query's 64-bit id and a body. An answer is a status and a page of a
 * stream of records, which may be cut anywhere. */
#pragma once

#include "base/bytes.h"
#include "ctl/delta/query.h"

#define WIRE_VERSION 1
#define WIRE_HEADER_BYTES 10
#define WIRE_PAGE_BYTES (256 * KIB)

enum wire_operation {
    WIRE_OPEN,     /* since, until, time limit, memory limit, edges. The node loads its edges, and gives its tally */
    WIRE_FRONTIER, /* a page of a stream: the reach, and then names */
    WIRE_EXPAND,   /* the last such page. The node gives the edges */
    WIRE_MORE,
    WIRE_CLOSE,
};

enum wire_status {
    WIRE_DONE,
    WIRE_UNFINISHED, /* ask for more */
    WIRE_FAILED,     /* the page is an `enum delta_failure` and a message */
};

enum wire_record {
    WIRE_TALLY,  /* the words of a `struct edge_tally` */
    WIRE_VERTEX, /* a name */
    WIRE_EDGE,   /* from the last vertex: a label and a name */
};

#define TALLY_WORDS (sizeof(struct edge_tally) / sizeof(uint64_t))

static inline void wire_put_number(struct budget *budget, byte_list *out, uint64_t number, size_t size)
{
    char bytes[sizeof number];
    le_store(bytes, number, size);
    bytes_add(budget, out, (struct text){bytes, size});
}

static inline void wire_put_text(struct budget *budget, byte_list *out, struct text text)
{
    wire_put_number(budget, out, text.length, 4);
    bytes_add(budget, out, text);
}

static inline struct text wire_take(struct budget *budget, struct text *in, size_t size)
{
    if (size > in->length)
        budget_fail(budget, DELTA_FAILED, "a message between nodes is cut short");
    struct text taken = {in->data, size};
    *in = text_after(*in, size);
    return taken;
}

static inline uint64_t wire_take_number(struct budget *budget, struct text *in, size_t size)
{
    return le_load(wire_take(budget, in, size).data, size);
}

static inline struct text wire_take_text(struct budget *budget, struct text *in)
{
    return wire_take(budget, in, wire_take_number(budget, in, 4));
}
