/* Which events are edges, and how their values become names and labels. */
#include "base/number.h"
#include "base/utf8.h"
#include "ctl/delta/delta.h"
#include "ctl/delta/query.h"
#include "rdl/diagnostics.h"

#include <inttypes.h>

#define MAX_SELECTION_BYTES (4 * KIB)
#define SCALAR_BYTES 40

struct selection {
    struct delta *delta;
    struct text rest;
};

static _Noreturn void refuse(struct selection *selection, const char *wanted)
{
    budget_fail(&selection->delta->budget, DELTA_BAD_QUERY,
                "edges are written as Type(from, label, to) or Type(from, to); expected %s %s%.*s%s", wanted,
                selection->rest.length ? "at '" : "at the end", QUOTED(selection->rest),
                selection->rest.length ? "'" : "");
}

/* Up to the first of `stops`. */
static struct text take_until(struct selection *selection, const char *stops)
{
    struct text rest = selection->rest;
    size_t length = 0;
    while (length < rest.length && !strchr(stops, rest.data[length]))
        length++;
    selection->rest = text_after(rest, length);
    return (struct text){rest.data, length};
}

static bool take(struct selection *selection, char sign)
{
    selection->rest = text_trim(selection->rest);
    return text_take(&selection->rest, (struct text){&sign, 1});
}

static struct text take_name(struct selection *selection, const char *wanted)
{
    struct text name = text_trim(take_until(selection, "(),\"`\n"));
    if (!name.length)
        refuse(selection, wanted);
    return name;
}

static void read_pattern(struct selection *selection, struct edge_pattern *pattern)
{
    pattern->type = take_name(selection, "a type");
    if (!take(selection, '('))
        refuse(selection, "'('");
    pattern->paths[EDGE_FROM] = take_name(selection, "an attribute");
    if (!take(selection, ','))
        refuse(selection, "','");
    if (take(selection, '"')) {
        pattern->fixed_label = take_until(selection, "\"");
        if (!take(selection, '"') || !take(selection, ','))
            refuse(selection, "a closing quote and ','");
        pattern->paths[EDGE_TO] = take_name(selection, "an attribute");
    } else {
        pattern->paths[EDGE_TO] = take_name(selection, "an attribute");
        if (take(selection, ',')) {
            pattern->paths[EDGE_LABEL] = pattern->paths[EDGE_TO];
            pattern->paths[EDGE_TO] = take_name(selection, "an attribute");
        }
    }
    if (!take(selection, ')'))
        refuse(selection, "')'");
}

static void read_patterns(struct selection *selection)
{
    struct delta *delta = selection->delta;
    if (selection->rest.length > MAX_SELECTION_BYTES || !utf8_valid(selection->rest))
        budget_fail(&delta->budget, DELTA_BAD_QUERY, "the edges must be written in UTF-8, within the limit of %zu KiB",
                    MAX_SELECTION_BYTES / KIB);
    byte_list copy = {0};
    bytes_add(&delta->budget, &copy, selection->rest);
    selection->rest.data = copy.count ? copy.items : "";
    do {
        if (delta->pattern_count == DELTA_MAX_PATTERNS)
            budget_fail(&delta->budget, DELTA_BAD_QUERY, "there are more than the limit of %d kinds of edge",
                        DELTA_MAX_PATTERNS);
        read_pattern(selection, &delta->patterns[delta->pattern_count++]);
    } while (take(selection, ','));
    if (selection->rest.length)
        refuse(selection, "',' and another type");
}

bool delta_select(struct delta *delta, struct text edges, struct error *error)
{
    struct selection selection = {delta, edges};
    return BUDGET_RUN(&delta->budget, read_patterns(&selection), error);
}

/* 30, 30.0 and "30" are one name. False for what is not a scalar. */
static bool spell(const struct value *value, char room[SCALAR_BYTES], struct text *text)
{
    if (!value || !value_is_scalar(value))
        return false;
    struct buffer out = buffer_fixed(room, SCALAR_BYTES);
    struct value whole = value_int(0);
    if (value->kind == VALUE_BOOL)
        buffer_add_string(&out, value->integer ? "true" : "false");
    else if (value->kind != VALUE_STRING)
        number_write(&out, value->kind == VALUE_DOUBLE && double_to_int(value->real, &whole.integer) ? &whole : value);
    *text = value->kind == VALUE_STRING ? value_text(value) : buffer_text(&out);
    return true;
}

void edges_add(struct delta *delta, size_t pattern, const struct value *const values[EDGE_PARTS])
{
    char rooms[EDGE_PARTS][SCALAR_BYTES];
    struct text from, label = delta->patterns[pattern].fixed_label, to;
    const struct value *targets = values[EDGE_TO];
    size_t target_count = 1;
    if (targets && targets->kind == VALUE_LIST) {
        target_count = targets->length;
        targets = targets->items;
    }
    delta->tally.patterns[pattern].events++;
    if (delta->patterns[pattern].paths[EDGE_LABEL].length && !spell(values[EDGE_LABEL], rooms[EDGE_LABEL], &label))
        delta->tally.patterns[pattern].unlabelled++;
    bool has_source = spell(values[EDGE_FROM], rooms[EDGE_FROM], &from), whole = has_source;
    for (size_t i = 0; has_source && i < target_count; i++) {
        if (targets && spell(&targets[i], rooms[EDGE_TO], &to))
            graph_add_edge(&delta->graph, from, label, to);
        else
            whole = false;
    }
    delta->tally.patterns[pattern].endless += !whole;
}

void edges_warn(struct delta *delta)
{
    for (size_t i = 0; i < delta->pattern_count; i++) {
        const struct edge_pattern *pattern = &delta->patterns[i];
        uint64_t events = delta->tally.patterns[i].events, endless = delta->tally.patterns[i].endless;
        if (!events)
            query_warn(delta, "there are no %.*s events", QUOTED(pattern->type));
        if (endless)
            query_warn(delta, "%" PRIu64 " of %" PRIu64 " %.*s events lack a string or number in '%.*s' or '%.*s'",
                       endless, events, QUOTED(pattern->type), QUOTED(pattern->paths[EDGE_FROM]),
                       QUOTED(pattern->paths[EDGE_TO]));
        if (events && delta->tally.patterns[i].unlabelled == events)
            query_warn(delta, "no %.*s event has a string or number in '%.*s', so every label is empty",
                       QUOTED(pattern->type), QUOTED(pattern->paths[EDGE_LABEL]));
    }
    if (delta->tally.gaps)
        query_warn(delta, "some events in this range were not logged, because the disk was slow or full");
}

static void add_event(struct delta *delta, const struct catalog *catalog, const struct event *event)
{
    budget_spend(&delta->budget, 32);
    for (size_t i = 0; i < delta->pattern_count; i++) {
        const struct edge_pattern *pattern = &delta->patterns[i];
        const struct declaration *declared = event->declaration ? catalog_find(catalog, pattern->type) : NULL;
        if (declared ? !declaration_is_a(event->declaration, declared) : !text_equal(event->type, pattern->type))
            continue;
        const struct value *values[EDGE_PARTS];
        for (size_t part = 0; part < EDGE_PARTS; part++)
            values[part] = pattern->paths[part].length ? event_find(event, pattern->paths[part]) : NULL;
        edges_add(delta, i, values);
    }
}

bool delta_add_event(struct delta *delta, const struct catalog *catalog, const struct event *event, struct error *error)
{
    return BUDGET_RUN(&delta->budget, add_event(delta, catalog, event), error);
}

bool delta_add_edge(struct delta *delta, struct text from, struct text label, struct text to, struct error *error)
{
    return BUDGET_RUN(&delta->budget, graph_add_edge(&delta->graph, from, label, to), error);
}
