#include "tests/property/round.h"

#include "base/tables/table_edit.h"
#include "codec/encode.h"
#include "dataplane/pipeline/pipeline.h"
#include "rdl/rdl.h"
#include "tests/matcher/snapshot_check.h"
#include "tests/property/layers.h"
#include "tests/property/outcome.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define MAX_RULES 1200
#define IDS_PER_DATAGRAM 10 /* so that an id reads as the datagram's number, then the index in it */

struct round {
    struct counters counters;
    struct world world;
    struct pipeline_options options;
    struct pipeline *pipeline;
    struct pipeline_core *core;
    struct rdl_unit *types;
    struct coverage *coverage;
    enum plant plant;
    unsigned max_burst, generation, datagram_count;
    int encoding; /* or -1 for a mix */

    struct installed rules[MAX_RULES];
    unsigned rule_count;
    struct table_change tables[2 * MAX_EVENTS + 2];
    size_t table_count;
    struct sample samples[MAX_EVENTS];
    const char *messages[MAX_EVENTS];
    const struct sample *matched[MAX_EVENTS];
    bool released[MAX_EVENTS];
    size_t sample_count, matched_count, spoilt_count;
    uint64_t spoilt[MAX_EVENTS]; /* the numbers of the datagrams that must be rejected */
    nanos now, clock, newest;

    struct outcome expected, actual;
    struct error rejection;
    struct snapshot_check snapshot;
};

static void on_notification(void *context, const struct notification *notification)
{
    struct round *round = context;
    uint64_t ids[MAX_VARIABLES * MAX_VARIABLES * MAX_VARIABLES];
    for (uint32_t i = 0; i < notification->event_count; i++)
        ids[i] = notification->events[i].number * IDS_PER_DATAGRAM + notification->events[i].index;
    enum plant plant = round->plant;
    round->plant = PLANT_NOTHING;
    struct value data = plant == PLANT_WRONG_DATA ? value_int(7) : notification->data;
    for (int copies = 1 - (plant == PLANT_LOSS) + (plant == PLANT_REPEAT); copies; copies--)
        outcome_add(&round->actual, &round->world, notification->rule_id, notification->rule_version,
                    notification->time + (plant == PLANT_WRONG_TIME ? SECOND : 0), ids, notification->event_count,
                    &data);
}

static void on_rejection(void *context, UNUSED const struct datagram *datagram, const struct event_id *id,
                         const struct error *error)
{
    struct round *round = context;
    for (size_t i = 0; i < round->spoilt_count; i++)
        if (round->spoilt[i] == id->number)
            return;
    error_format(&round->rejection, 0, "datagram %u was rejected: %s", (unsigned)id->number, error->message);
}

static void cover(struct coverage *coverage, const struct term *const *terms, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        coverage->operations[terms[i]->op]++;
        cover(coverage, terms[i]->operands, terms[i]->count);
    }
}

static void on_expected(void *context, const struct expected *match)
{
    struct round *round = context;
    const struct rule *rule = &match->rule->rule;
    round->coverage->matches[rule->kind]++;
    round->coverage->depths[match->depth - 1]++;
    for (unsigned i = 0; i < rule->variable_count; i++)
        round->coverage->consumed += rule->variables[i].consumed;
    cover(round->coverage, rule->conjuncts, rule->conjunct_count);
    cover(round->coverage, rule->items, rule->item_count);
    outcome_add(&round->expected, &round->world, match->rule->id, match->rule->version, match->time, match->ids,
                match->id_count, &match->data);
}

/* Emitted events add to the input, so these rounds leave out all else that makes many matches. */
static void settle_for_chains(struct round *round)
{
    struct world *world = &round->world;
    world->flavour = world->flavour == FLAVOUR_TEXT ? FLAVOUR_TEXT : FLAVOUR_MIXED;
    world->span = 4;
    world->costly = false;
    world->rotation = below(world, COUNT_OF(world->emitters));
    world->first_type = TYPE_BASE;
    world->type_count = TYPE_COUNT;
    round->max_burst = LESSER(round->max_burst, 6);
}

static void choose_settings(struct round *round)
{
    static const unsigned shards[] = {1, 1, 2, 3, 7, 16}, bursts[] = {1, 1, 3, 6, PIPELINE_BURST};
    struct world *world = &round->world;
    struct pipeline_options *options = &round->options;
    world->flavour = one_in(world, 12) ? FLAVOUR_WIDE : one_in(world, 4) ? FLAVOUR_TEXT : FLAVOUR_MIXED;
    world->span = world->flavour == FLAVOUR_WIDE ? 4 + below(world, 40) : 3 + below(world, 2);
    if (one_in(world, 5)) {
        world->flavour = FLAVOUR_DENSE;
        world->span = 3 + below(world, 12);
    }
    world->extreme = one_in(world, 4);
    world->costly = world->flavour != FLAVOUR_WIDE && one_in(world, 5);
    world->first_type = below(world, 3);
    /* At least two types that are not related, as current values need. */
    world->type_count = (world->first_type == TYPE_BASE ? 3 : 2) + below(world, 2);
    round->max_burst = PICK(world, bursts);
    round->encoding = one_in(world, 2) ? -1 : (int)below(world, ENCODING_BINARY + 1);
    if (world->layers & LAYER_CHAINS)
        settle_for_chains(round);

    *options = pipeline_default_options();
    options->shards = PICK(world, shards);
    options->clock = world->flavour != FLAVOUR_TEXT && one_in(world, 2) ? CLOCK_KIND_EVENT : CLOCK_KIND_ARRIVAL;
    options->lateness = options->clock == CLOCK_KIND_EVENT && one_in(world, 3) ? (1 + below(world, 4)) * SECOND : 0;
    options->max_ahead = NANOS_MAX;
    options->start_time = NANOS_MIN;
    options->prefilter = !one_in(world, 4);
    options->limits.rule_work = options->limits.rule_matches = UINT32_MAX / 2;
    /* A burst shares one arrival time, and four variables over so many events would take too long. */
    bool crowded = options->clock == CLOCK_KIND_ARRIVAL && round->max_burst == PIPELINE_BURST;
    world->max_variables = crowded                                                             ? 2
                           : world->flavour == FLAVOUR_DENSE || (world->layers & LAYER_CHAINS) ? 3
                                                                                               : MAX_VARIABLES;
    if (world->costly) {
        options->limits.rule_work = 1;
        options->limits.rule_matches = one_in(world, 2) ? 3 : options->limits.rule_matches;
        options->limits.rule_state = one_in(world, 2) ? (1 + below(world, 16)) * KIB : options->limits.rule_state;
    }
}

static struct moment this_moment(const struct round *round)
{
    return (struct moment){round->matched_count, round->clock};
}

static void set_clock(struct round *round, nanos time)
{
    round->clock = time;
    for (unsigned i = round->rule_count; i-- && round->rules[i].first_clock == NANOS_MAX;)
        round->rules[i].first_clock = time;
}

static struct installed *invent_rule(struct round *round, unsigned id)
{
    struct world *world = &round->world;
    struct installed *installed = &round->rules[round->rule_count];
    *installed = (struct installed){
        .id = id, .version = round->generation, .live = true, .added = this_moment(round), .first_clock = NANOS_MAX};
    if (round->rule_count && sometimes(world, LAYER_FAMILIES, 1) && !one_in(world, 4)) {
        installed->rule = round->rules[round->rule_count - 1].rule;
        vary_constants(world, &installed->rule);
    } else if (round->rule_count && one_in(world, 3)) {
        installed->rule = round->rules[below(world, round->rule_count)].rule;
        vary_rule(world, &installed->rule);
    } else {
        random_rule(world, &installed->rule);
    }
    consider_emitting(world, &installed->rule);
    struct buffer source = {0};
    write_rule(world, &source, id, &installed->rule);
    installed->source = world_keep(world, buffer_text(&source));
    buffer_free(&source);
    round->rule_count++;
    return installed;
}

static void retire(struct round *round, struct installed *installed)
{
    struct rule_stats stats;
    cr_assert(ruleset_rule_stats(pipeline_ruleset(round->pipeline), installed->id, &stats));
    for (enum rule_limit limit = 0; limit < RULE_LIMIT_COUNT; limit++)
        round->coverage->limited[limit] += stats.limited[limit] > 0;
    round->coverage->passed_over += stats.late > 0;
    installed->flagged = rule_stats_flagged(&stats);
    installed->live = false;
    installed->removed = this_moment(round);
}

/* Installs the rules from `first` on, as one change with the removals. */
static void install(struct round *round, unsigned first, const uint64_t *removals, size_t removal_count)
{
    struct buffer source = {0}, faults = {0};
    for (unsigned i = first; i < round->rule_count; i++)
        buffer_add_string(&source, round->rules[i].source);
    struct rdl_unit *unit = rdl_compile(buffer_text(&source), &(struct rdl_options){.known = round->types->catalog});
    for (size_t i = 0; i < unit->diagnostic_count; i++)
        rdl_write_diagnostic(&faults, "generated", &unit->diagnostics[i]);
    cr_assert_eq(unit->rule_count, round->rule_count - first, "%s", buffer_string(&faults));

    struct rule_install *installs = world_alloc(&round->world, unit->rule_count * sizeof *installs);
    for (size_t i = 0; i < unit->rule_count; i++)
        installs[i] = (struct rule_install){round->rules[first + i].id, round->generation, unit->rules[i].name,
                                            unit->rules[i].program};
    bool with_catalog = round->generation == 1 || one_in(&round->world, 4);
    struct ruleset_change change = {
        round->generation, with_catalog ? unit->catalog : NULL, installs, unit->rule_count, removals, removal_count};
    struct error error;
    cr_assert(pipeline_change(round->pipeline, &change, &error), "%s", error.message);
    rdl_unit_free(unit);
    buffer_free(&source);
    if (one_in(&round->world, 2))
        pipeline_compact(round->pipeline);
}

static void change_rules(struct round *round, unsigned additions, unsigned departures)
{
    unsigned first = round->rule_count;
    uint64_t *removals = world_alloc(&round->world, departures * sizeof *removals);
    size_t removal_count = 0;
    if (first + additions + departures > MAX_RULES)
        return;
    round->generation++;
    for (; departures; departures--) {
        struct installed *old = &round->rules[below(&round->world, first)];
        if (!old->live)
            continue;
        retire(round, old);
        if (one_in(&round->world, 3)) {
            invent_rule(round, old->id);
            round->coverage->replaced++;
        } else {
            removals[removal_count++] = old->id;
            round->coverage->removed++;
        }
    }
    while (additions--)
        invent_rule(round, round->rule_count + 1);
    install(round, first, removals, removal_count);
}

static struct value without_key(struct world *world, struct value rows, struct value key)
{
    struct value *kept = world_alloc(world, rows.length * sizeof *kept);
    uint32_t count = 0;
    for (uint32_t i = 0; i < rows.length; i++)
        if (!values_match(rows.items[i].members[0].value, key))
            kept[count++] = rows.items[i];
    return value_list(kept, count);
}

/* Loads the table, or removes a row and puts some. Returns the rows that it then has. */
static struct value edit_table(struct round *round, enum table_id table, struct value rows, bool load,
                               struct buffer *edits)
{
    struct world *world = &round->world;
    struct error error;
    struct text name = text_of(name_of_table(table));
    struct table_editor editor = table_edit_begin(
        edits, name, table_columns_of(catalog_find_table(round->types->catalog, name)), load ? TABLE_EDIT_REPLACES : 0);
    struct value added = random_rows(world, table), gone = random_row(world, table).members[0].value;
    rows = load ? value_list(NULL, 0) : without_key(world, rows, gone);
    added.length /= load ? 1 : 3;
    cr_assert(load || table_edit_remove(&editor, &gone, &error), "%s", error.message);
    struct value *all = world_alloc(world, (rows.length + added.length) * sizeof *all);
    for (uint32_t i = 0; i < rows.length + added.length; i++) {
        all[i] = i < rows.length ? rows.items[i] : added.items[i - rows.length];
        const struct value cells[] = {all[i].members[0].value, all[i].members[1].value, all[i].members[2].value};
        cr_assert(i < rows.length || table_edit_put(&editor, cells, 0, &error), "%s", error.message);
    }
    cr_assert(table_edit_end(&editor, &error), "%s", error.message);
    return value_list(all, rows.length + added.length);
}

/* Only the first changes load, since held events can read just so many earlier loads. */
static void change_tables(struct round *round)
{
    struct world *world = &round->world;
    struct error error;
    struct buffer edits = {0};
    struct table_change *state = &round->tables[round->table_count];
    *state = (struct table_change){state[-1].tables, this_moment(round)};
    state->tables.version = round->table_count++;
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        bool load = state->tables.version == 1 || (state->tables.version < 7 && one_in(world, 3));
        if (load || one_in(world, 2))
            state->tables.rows[table] = edit_table(round, table, state->tables.rows[table], load, &edits);
    }
    struct ruleset_change change = {++round->generation, .table_edits = buffer_text(&edits)};
    cr_assert(pipeline_change(round->pipeline, &change, &error), "%s", error.message);
    round->coverage->table_changes++;
    buffer_free(&edits);
}

/* Matches, in order of time and then arrival, the held events stamped no later than `limit`. */
static void release(struct round *round, nanos limit)
{
    for (;;) {
        struct sample *next = NULL;
        for (size_t i = 0; i < round->sample_count; i++)
            if (!round->released[i] && round->samples[i].stamp <= limit &&
                (!next || round->samples[i].stamp < next->stamp))
                next = &round->samples[i];
        if (!next)
            return;
        round->released[next - round->samples] = true;
        next->time = GREATER(round->clock, next->stamp);
        set_clock(round, next->time);
        round->matched[round->matched_count++] = next;
    }
}

static struct sample *next_sample(struct round *round)
{
    struct world *world = &round->world;
    nanos stamp = round->now;
    if (!round->sample_count)
        round->newest = stamp;
    else if (round->options.clock == CLOCK_KIND_EVENT)
        stamp = round->newest + (one_in(world, 7)    ? -(nanos)below(world, 7)
                                 : one_in(world, 30) ? 9
                                                     : below(world, 2)) *
                                    SECOND;
    struct sample *sample = &round->samples[round->sample_count++];
    random_event(world, stamp, sample);
    round->newest = GREATER(round->newest, stamp);
    release(round, round->newest - round->options.lateness);
    return sample;
}

/* JSON carries whatever the encoding that was wanted cannot. */
static enum encoding encode(struct round *round, struct sample *sample, enum encoding encoding, struct buffer *out)
{
    struct error error;
    struct buffer message = {0};
    if (encoding == ENCODING_BINARY)
        cr_assert(event_conform(&sample->sent, round->types->catalog, &error), "%s", error.message);
    if (!encode_event(&message, encoding, &sample->sent, &error)) {
        buffer_clear(&message);
        cr_assert(encode_event(&message, encoding = ENCODING_JSON, &sample->sent, &error), "%s", error.message);
    }
    /* An escape must not hide text from the pre-filter. In JSON, a 'p' can only be inside a string. */
    bool disguised = encoding == ENCODING_JSON && one_in(&round->world, 8);
    size_t start = out->length;
    for (size_t i = 0; i < message.length; i++)
        buffer_add_text(out,
                        disguised && message.data[i] == 'p' ? TEXT("\\u0070") : (struct text){&message.data[i], 1});
    round->messages[sample - round->samples] =
        encoding == ENCODING_BINARY ? "binary"
                                    : world_keep(&round->world, (struct text){out->data + start, out->length - start});
    round->coverage->encodings[encoding]++;
    buffer_free(&message);
    return encoding;
}

/* It must neither match nor move the clock, though it names a time far ahead. */
static struct datagram spoilt_datagram(struct round *round)
{
    static const char *const messages[] = {"{\"type\":\"Sub\",\"ts\":1800000000,\"j\":1,\"k\":\"1\"}",
                                           "(base :ts 1800000000 :k 1 :j 0.5)",
                                           "{\"type\":\"U\",\"ts\":1800000000,\"k\":1,"};
    const char *message = PICK(&round->world, messages);
    round->spoilt[round->spoilt_count++] = ++round->datagram_count;
    return (struct datagram){message, (uint32_t)strlen(message)};
}

static struct datagram next_datagram(struct round *round)
{
    struct world *world = &round->world;
    struct buffer bytes = {0};
    enum encoding encoding = round->encoding < 0 ? below(world, ENCODING_BINARY + 1) : (unsigned)round->encoding;
    uint64_t id = (uint64_t)++round->datagram_count * IDS_PER_DATAGRAM, last_id = id + 2;
    do {
        struct sample *sample = next_sample(round);
        sample->id = id++;
        encoding = encode(round, sample, encoding, &bytes);
    } while (encoding == ENCODING_JSON && id <= last_id && round->sample_count < MAX_EVENTS && one_in(world, 8));
    struct datagram datagram = {world_keep(world, buffer_text(&bytes)), (uint32_t)bytes.length};
    buffer_free(&bytes);
    return datagram;
}

static void pass_time(struct round *round, nanos duration)
{
    round->now += duration;
    if (round->options.clock == CLOCK_KIND_ARRIVAL)
        set_clock(round, round->now);
}

static void settle(struct round *round)
{
    while (pipeline_poll(round->core, round->now)) {
    }
}

static void send_burst(struct round *round)
{
    struct datagram datagrams[PIPELINE_BURST];
    size_t count = 0, wanted = 1 + below(&round->world, round->max_burst);
    pass_time(round, (one_in(&round->world, 30) ? 9 : below(&round->world, 1 + LESSER(round->max_burst, 4))) * SECOND);
    while (count < wanted && round->sample_count < MAX_EVENTS)
        datagrams[count++] = round->spoilt_count < MAX_EVENTS && one_in(&round->world, 40) ? spoilt_datagram(round)
                                                                                           : next_datagram(round);
    while (!pipeline_ready(round->core))
        pipeline_poll(round->core, round->now);
    pipeline_submit(round->core, datagrams, count, round->now);
}

static void check_snapshot(struct round *round)
{
    if (round->snapshot.running && !snapshot_check_read(&round->snapshot, round->pipeline))
        error_format(&round->rejection, 0, "a snapshot differs from the state at its start");
}

static void play(struct round *round)
{
    struct world *world = &round->world;
    unsigned scale = world->flavour == FLAVOUR_WIDE ? 600 : world->flavour == FLAVOUR_MIXED ? 24 : 4;
    /* Which rules see the events that --lateness holds during a change is not specified. */
    bool changing = !round->options.lateness && !one_in(world, 3);
    change_rules(round, 1 + scale / 4 + below(world, scale), 0);
    if (world->layers & LAYER_TABLES)
        change_tables(round);
    while (round->sample_count < MAX_EVENTS) {
        send_burst(round);
        check_snapshot(round);
        if (!round->snapshot.running && round->datagram_count % 8 == 0)
            snapshot_check_begin(&round->snapshot, round->pipeline, round->core);
        bool change = changing && one_in(world, 1 + 40 / round->max_burst);
        bool edit = !round->options.lateness && sometimes(world, LAYER_TABLES, 1 + 10 / round->max_burst);
        if (change || edit || one_in(world, 3)) {
            pass_time(round, one_in(world, 4) * SECOND);
            settle(round);
        }
        if (edit)
            change_tables(round);
        if (change) {
            unsigned additions = below(world, 2 + scale / 8);
            change_rules(round, additions, below(world, 2 + scale / 4));
        } else if (one_in(world, 60)) {
            pipeline_compact(round->pipeline);
        }
    }
    bool drain = one_in(world, 2);
    settle(round);
    while (round->snapshot.running) {
        settle(round);
        check_snapshot(round);
    }
    pipeline_finish(round->core, drain);
    release(round, NANOS_MAX);
    round->clock = drain ? NANOS_MAX : round->clock;
}

static void describe(const struct round *round, const char *difference, struct buffer *report)
{
    const struct pipeline_options *options = &round->options;
    buffer_printf(report, "%s clock, lateness %ds, %u shards, pre-filter %s, bursts of up to %u\n",
                  options->clock == CLOCK_KIND_EVENT ? "event" : "arrival", (int)(options->lateness / SECOND),
                  options->shards, options->prefilter ? "on" : "off", round->max_burst);
    char prefix[32];
    for (const struct installed *rule = round->rules; rule < round->rules + round->rule_count; rule++) {
        snprintf(prefix, sizeof prefix, "%u/%u ", rule->id, rule->version);
        if (text_starts_with(text_of(difference), text_of(prefix)) ||
            (rule->rule.emits && getenv("TRAWL_PROPERTY_VERBOSE")))
            buffer_printf(report, "installed after %zu events and until %zu: %s", rule->added.position,
                          rule->removed.position, rule->source);
    }
    for (size_t i = 0; i < round->sample_count; i++) {
        const struct sample *sample = &round->samples[i];
        snprintf(prefix, sizeof prefix, " %u ", (unsigned)sample->id);
        if (!strstr(difference, prefix) && !getenv("TRAWL_PROPERTY_VERBOSE"))
            continue;
        buffer_printf(report, "event%sat %d: %.*s ", prefix, (int)((sample->time - START_TIME) / SECOND),
                      TEXT_ARGS(sample->sent.type));
        outcome_write_value(report, &sample->attributes);
        buffer_printf(report, "\n    sent as %s\n", round->messages[i]);
    }
}

static bool is_flagged(const void *context, unsigned id, unsigned version)
{
    const struct round *round = context;
    for (const struct installed *rule = round->rules; rule < round->rules + round->rule_count; rule++)
        if (rule->id == id && rule->version == version && rule->flagged)
            return true;
    return false;
}

/* A flagged rule may miss any match, and then send one that it would have suppressed or consumed, but no other. */
static void work_out_expected(struct round *round)
{
    unsigned flagged = 0;
    for (struct installed *rule = round->rules; rule < round->rules + round->rule_count; rule++) {
        if (rule->live)
            retire(round, rule);
        flagged += rule->flagged;
        rule->rule.suppress = rule->flagged ? NO_DURATION : rule->rule.suppress;
        for (unsigned i = 0; rule->flagged && i < rule->rule.variable_count; i++)
            rule->rule.variables[i].consumed = false;
    }
    struct past past = {&round->world,        round->rules,  round->rule_count, round->matched,
                        round->matched_count, round->tables, round->table_count};
    layers_run(&past, on_expected, round);
    if (flagged && round->world.costly) {
        outcome_forgive(&round->expected, &round->actual, is_flagged, round);
        round->coverage->exact_beside_flagged += round->rule_count - flagged;
    }
}

static bool judge(struct round *round, uint64_t seed, struct buffer *report)
{
    work_out_expected(round);
    uint64_t late = 0;
    for (size_t i = 0; i < round->sample_count; i++)
        late += round->samples[i].time > round->samples[i].stamp;
    round->coverage->late += late;
    round->coverage->prefiltered += counter_read(&round->counters.events_prefiltered);

    bool missing = false;
    const char *difference = outcome_difference(&round->expected, &round->actual, &missing);
    const char *label = missing ? "missing" : "unexpected";
    if (*round->rejection.message)
        difference = round->rejection.message;
    if (!difference && (counter_read(&round->counters.events_late) != late ||
                        counter_read(&round->counters.events_received) != round->sample_count + round->spoilt_count))
        difference = "count of late or received events";
    if (difference) {
        buffer_printf(report, "TRAWL_PROPERTY_SEED=%llu TRAWL_PROPERTY_ROUNDS=1\n%s %s\n", (unsigned long long)seed,
                      label, difference);
        describe(round, difference, report);
    }
    return !difference;
}

bool round_run(uint64_t seed, unsigned layers, enum plant plant, struct coverage *coverage, struct buffer *report)
{
    struct error error;
    struct round *round = memory_reserve(sizeof *round, false);
    cr_assert(round && arena_init(&round->world.arena, 4 * GIB, &error));
    round->world.state = hash_word(seed);
    round->world.layers = seed & layers;
    round->table_count = 1;
    round->coverage = coverage;
    round->plant = plant;
    round->now = START_TIME + 10 * SECOND;
    round->types = rdl_compile(TEXT(DECLARATIONS TABLE_DECLARATIONS), &(struct rdl_options){0});
    choose_settings(round);
    round->pipeline = pipeline_create(&round->options, &error);
    cr_assert(round->pipeline, "%s", error.message);
    struct pipeline_sink sink = {.context = round, .notify = on_notification, .reject = on_rejection};
    round->core = pipeline_attach(round->pipeline, 0, &sink, &round->counters);

    play(round);
    bool agreed = judge(round, seed, report);

    pipeline_destroy(round->pipeline);
    rdl_unit_free(round->types);
    buffer_free(&round->expected.lines);
    buffer_free(&round->actual.lines);
    arena_destroy(&round->world.arena);
    memory_release(round, sizeof *round);
    return agreed;
}
