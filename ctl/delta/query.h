/* The inside of a query, for the files of this folder. All of these run within its budget. */
#pragma once

#include "ctl/delta/syntax.h"

#define DELTA_MAX_PATTERNS 16

enum edge_part {
    EDGE_FROM,
    EDGE_LABEL,
    EDGE_TO,
    EDGE_PARTS,
};

struct edge_pattern {
    struct text type;
    struct text paths[EDGE_PARTS]; /* the label's is empty when the label is fixed */
    struct text fixed_label;
};

/* What the loading came across. The tallies of several nodes add up. */
struct edge_tally {
    struct {
        uint64_t events, endless, unlabelled;
    } patterns[DELTA_MAX_PATTERNS];
    uint64_t gaps;
};

typedef VECTOR(char) byte_list;

struct delta {
    struct budget budget;
    struct graph graph;
    struct syntax syntax;
    struct edge_pattern patterns[DELTA_MAX_PATTERNS];
    size_t pattern_count;
    struct edge_tally tally;
    uint32_t result;
    uint64_t result_size;
    byte_list warnings;
};

void bytes_add(struct budget *budget, byte_list *bytes, struct text text);
void query_warn(struct delta *delta, const char *format, ...) PRINTF_LIKE(2);

/* The edges of one event, from its values in the order of `enum edge_part`. Any may be NULL. */
void edges_add(struct delta *delta, size_t pattern, const struct value *const values[EDGE_PARTS]);
void edges_warn(struct delta *delta);
