/* What is true of an expression's value for every event, as far as its form and the declarations tell. */
#pragma once

#include "rdl/check/check.h"

#include <math.h>

/* Masks of `enum value_kind`. Any value may also be unknown, so no mask says so. */
enum {
    KINDS_BOOL = 1 << VALUE_BOOL,
    KINDS_INT = 1 << VALUE_INT,
    KINDS_DOUBLE = 1 << VALUE_DOUBLE,
    KINDS_STRING = 1 << VALUE_STRING,
    KINDS_LIST = 1 << VALUE_LIST,
    KINDS_OBJECT = 1 << VALUE_OBJECT,
    KINDS_NUMBER = KINDS_INT | KINDS_DOUBLE,
    KINDS_SCALAR = KINDS_BOOL | KINDS_NUMBER | KINDS_STRING,
    KINDS_ANY = KINDS_SCALAR | KINDS_LIST | KINDS_OBJECT,
};

struct facts {
    unsigned kinds;
    bool has_string_members; /* as a list, it has nothing else */
    /* Of a string, or of each one in a list. */
    bool is_lower, is_upper, is_trimmed;
    uint64_t most_characters;
    /* Of a number. */
    double least, most;
};

#define FACTS_NONE ((struct facts){KINDS_ANY, .most_characters = UINT64_MAX, .least = -INFINITY, .most = INFINITY})

struct facts facts_of_field(const struct field *field);

/* `first` is what holds of the first operand, and `others` has the kinds of the rest. */
struct facts facts_of(const struct checker *checker, const struct node *node, struct facts first, unsigned others);

/* The kinds that can work as this operand. For any other the result is unknown, or the operand is passed over. */
unsigned kinds_wanted(enum expr_op op, unsigned position);

/* "a string", "a list" and so on, for the first kind in the mask. */
const char *kinds_phrase(unsigned kinds);
