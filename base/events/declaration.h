/* The declaration of an event type, a fixed layout or a table. A catalog (base/events/catalog.h) owns them. */
#pragma once

#include "base/value.h"

#include <stdint.h>

enum field_kind {
    FIELD_INT,
    FIELD_NUMBER,
    FIELD_STRING,
    FIELD_BOOL,
};

/* Whether the value is of the field's kind as it stands, and not null. */
static inline bool field_holds(enum field_kind kind, const struct value *value)
{
    static const uint8_t held[] = {
        [FIELD_INT] = 1 << VALUE_INT,
        [FIELD_NUMBER] = 1 << VALUE_INT | 1 << VALUE_DOUBLE,
        [FIELD_STRING] = 1 << VALUE_STRING,
        [FIELD_BOOL] = 1 << VALUE_BOOL,
    };
    return held[kind] >> value->kind & 1;
}

struct field {
    struct text name;
    enum field_kind kind;
};

#define TABLE_MAX_COLUMNS 64

enum table_key {
    TABLE_NONE, /* it is no table */
    TABLE_EXACT,
    TABLE_NETWORK, /* its first column is a FIELD_STRING that holds a network */
    TABLE_DROPPED, /* this version ends the table, and has no columns */
};

/* A declaration as it was written. */
struct declaration_source {
    struct text name, alias, parent; /* the last two may be empty */
    const struct field *fields;      /* without the parent's */
    uint32_t field_count;
    struct text layout; /* not empty for a layout, which has only a name and these bytes (base/events/fixed_layout.h) */
    enum table_key table; /* a table has only a name and its columns, of which the first is the key */
};

/* One version of a type, a layout or a table. */
struct declaration {
    struct declaration_source source;
    const struct field *fields; /* the parent's first */
    uint32_t field_count;
    uint32_t index;                    /* its position in the catalog */
    uint32_t version;                  /* from 1, for each name */
    uint32_t fingerprint;              /* names it in binary events: CRC-32 of "Name(field kind,field kind)" */
    const struct declaration *parent;  /* as it was when this version was made */
    const struct declaration *current; /* the newest version of this name; often itself */
    const struct fixed_layout *layout; /* NULL unless it is one. While current, it is bound to the current types */
};

/* The position of an attribute, or -1. `guess` is tried first. */
int declaration_find_field(const struct declaration *declaration, struct text name, uint32_t guess);
/* Whether `type` is `ancestor` or extends it. */
bool declaration_is_a(const struct declaration *type, const struct declaration *ancestor);
bool fields_equal(const struct field *a, const struct field *b, uint32_t count);
bool declaration_source_equal(const struct declaration_source *a, const struct declaration_source *b);

/* "int", "number", "string" or "bool". */
const char *field_kind_name(enum field_kind kind);
