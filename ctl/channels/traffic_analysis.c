/* Gives each type that is sent a channel, and splits a busy channel on the attribute that parts its events best. */
#include "base/alloc.h"
#include "ctl/channels/policy.h"
#include "ctl/channels/sketch.h"

#include <math.h>

#define MOST_WATCHED 128
#define MOST_ATTRIBUTES 32
#define MOST_LEVELS 3 /* of nested objects */
#define MOST_TESTS_DEEP 3
#define MEMORY (60.0 * SECOND)

#define MOST_CLASSES 12
#define LEAST_CLASS_SHARE 0.02
#define LEAST_COVERAGE 0.8
#define LEAST_SHARE_OF_TYPE 0.05

/* A split scores from 0 to 1. People browse by names sooner than by codes, and by those sooner than by sizes. */
#define WORTH_OF_CODES 0.7
#define WORTH_OF_THRESHOLD 0.5
#define LEAST_SCORE 0.25

/* What stops a split from coming and going: one that stands needs less traffic and a lower score, a rival must beat it
 * well, and a new one must win several reviews running. */
#define LENIENCE 0.5
#define INCUMBENCY 1.25
#define REVIEWS_TO_WIN 3

struct attribute {
    char name[PATH_MAX_BYTES];
    size_t name_length;
    struct sketch sketch;
};

struct split {
    const struct attribute *attribute; /* NULL for none */
    bool by_threshold;
    double threshold, score;
};

struct watch {
    char path[PATH_MAX_BYTES + 1];
    double events; /* fading */
    struct attribute *attributes[MOST_ATTRIBUTES];
    size_t attribute_count;
    struct split standing, rival;
    unsigned rival_wins;
};

struct analysis {
    double busy;
    struct table watches;
    nanos reviewed;
};

static void *create(const struct policy_settings *settings)
{
    return NEW(struct analysis, &(struct error){0}, settings->busy);
}

static void free_watch(struct watch *watch)
{
    for (size_t i = 0; i < watch->attribute_count; i++)
        free(watch->attributes[i]);
    free(watch);
}

static void destroy(void *state)
{
    struct analysis *analysis = state;
    struct watch *watch;
    TABLE_EACH (watch, &analysis->watches)
        free_watch(watch);
    table_free(&analysis->watches);
    free(analysis);
}

static bool has_path(const void *watch, const void *path)
{
    return strcmp(((const struct watch *)watch)->path, path) == 0;
}

static struct watch *find_watch(const struct analysis *analysis, const struct channel *channel)
{
    return table_find(&analysis->watches, hash_text(text_of(channel->path)), has_path, channel->path);
}

static const struct channel *root_of(const struct channel *channel)
{
    while (channel->length > 1)
        channel = channel->parent;
    return channel;
}

/* ---- Watching ---- */

struct sample {
    struct analysis *analysis;
    const struct catalog *catalog;
    const struct event *event;
    double weight;
};

static struct text name_of(const struct attribute *attribute)
{
    return (struct text){attribute->name, attribute->name_length};
}

static struct attribute *attribute_named(struct watch *watch, struct text name)
{
    for (size_t i = 0; i < watch->attribute_count; i++)
        if (text_equal(name_of(watch->attributes[i]), name))
            return watch->attributes[i];
    struct attribute *attribute = watch->attribute_count < MOST_ATTRIBUTES ? calloc(1, sizeof *attribute) : NULL;
    if (attribute) {
        memcpy(attribute->name, name.data, attribute->name_length = name.length);
        watch->attributes[watch->attribute_count++] = attribute;
    }
    return attribute;
}

/* `name` has the names of the objects above the member, each with its dot. */
static void note_member(struct watch *watch, struct buffer name, const struct member *member, int level, double weight)
{
    buffer_add_text(&name, member_name(member));
    if (name.failed || !member->name_length || memchr(member->name, '.', member->name_length))
        return;
    const struct value *value = &member->value;
    struct attribute *attribute = value_is_scalar(value) ? attribute_named(watch, buffer_text(&name)) : NULL;
    if (attribute)
        sketch_add(&attribute->sketch, value, weight);
    buffer_add_char(&name, '.');
    for (size_t i = 0; value->kind == VALUE_OBJECT && level < MOST_LEVELS && i < value->length; i++)
        note_member(watch, name, &value->members[i], level + 1, weight);
}

static struct watch *start_watch(struct analysis *analysis, const struct channel *channel)
{
    /* Half of the places are kept for types, and small channels take none. */
    size_t most = channel->length > 1 ? MOST_WATCHED / 2 : MOST_WATCHED;
    if (analysis->watches.count >= most || channel->events < root_of(channel)->events * LEAST_SHARE_OF_TYPE)
        return NULL;
    struct watch *watch = calloc(1, sizeof *watch);
    if (!watch || !table_add(&analysis->watches, hash_text(text_of(channel->path)), watch)) {
        free(watch);
        return NULL;
    }
    memcpy(watch->path, channel->path, sizeof watch->path);
    return watch;
}

static void note_event(void *context, struct channel *channel)
{
    const struct sample *sample = context;
    if (channel->length > MOST_TESTS_DEEP)
        return;
    struct watch *watch = find_watch(sample->analysis, channel);
    if (!watch && !(watch = start_watch(sample->analysis, channel)))
        return;
    watch->events += sample->weight;
    /* A rule on a declared type can test only what is declared. */
    const struct declaration *declared = catalog_find(sample->catalog, step_name(&root_of(channel)->step));
    char room[PATH_MAX_BYTES];
    for (uint32_t i = 0; i < sample->event->member_count; i++) {
        const struct member *member = &sample->event->members[i];
        if (!declared || declaration_find_field(declared, member_name(member), i) >= 0)
            note_member(watch, buffer_fixed(room, sizeof room), member, 1, sample->weight);
    }
}

static void published(void *state, struct channel_tree *tree, const struct catalog *catalog, const struct event *event,
                      double weight)
{
    struct step type;
    if (step_of_type(&type, event->type))
        tree_claim(tree, &tree->top, &type, &(struct claim){traffic_analysis.name, "events of this type come", true});
    tree_sort_event(tree, event, note_event, &(struct sample){state, catalog, event, weight});
}

/* ---- Choosing a split ---- */

static bool is_class(const struct sketch *sketch, const struct sketch_counter *counter, double leniency)
{
    return counter->weight > sketch->weight * LEAST_CLASS_SHARE * leniency;
}

/* The share of the events that the classes cover, times how evenly: their entropy over the most that it could be. */
static double score_classes(const struct watch *watch, const struct sketch *sketch)
{
    double covered = 0, sum = 0, worth = 1;
    unsigned classes = 0;
    for (const struct sketch_counter *counter = sketch->counters; counter < sketch->counters + SKETCH_COUNTERS;
         counter++) {
        if (!is_class(sketch, counter, 1))
            continue;
        classes++;
        covered += counter->weight;
        sum += counter->weight * log(counter->weight);
        worth = value_is_number(&counter->value) ? WORTH_OF_CODES : worth;
    }
    if (classes < 2 || classes > MOST_CLASSES || covered < sketch->weight * LEAST_COVERAGE)
        return 0;
    return worth * covered / watch->events * (log(covered) - sum / covered) / log(classes);
}

static double score(const struct watch *watch, const struct split *split)
{
    const struct sketch *sketch = &split->attribute->sketch;
    if (!split->by_threshold)
        return score_classes(watch, sketch);
    double below = sketch_share_below(sketch, split->threshold);
    return WORTH_OF_THRESHOLD * sketch->number_weight / watch->events * 2 * LESSER(below, 1 - below);
}

static bool path_tests(const struct channel *channel, struct text attribute)
{
    for (; channel->length > 1; channel = channel->parent)
        if (text_equal(step_name(&channel->step), attribute))
            return true;
    return false;
}

static struct split best_split(const struct watch *watch, const struct channel *channel)
{
    struct split best = {.score = LEAST_SCORE};
    for (size_t i = 0; i < watch->attribute_count; i++) {
        const struct attribute *attribute = watch->attributes[i];
        const struct sketch *sketch = &attribute->sketch;
        if (path_tests(channel, name_of(attribute)) || text_is_among(name_of(attribute), "ts udp.port"))
            continue;
        struct split split = {attribute};
        split.score = score(watch, &split);
        if (!split.score && sketch->reservoir_count && !sketch_is_climbing(sketch)) {
            split = (struct split){attribute, true, sketch_middle(sketch)};
            split.score = score(watch, &split);
        }
        if (split.score > best.score)
            best = split;
    }
    return best;
}

static void choose(const struct analysis *analysis, struct watch *watch, struct channel_tree *tree,
                   struct channel *channel)
{
    const struct watch *type = find_watch(analysis, root_of(channel));
    double needed = GREATER(analysis->busy, type ? type->events * LEAST_SHARE_OF_TYPE : 0);
    struct split *standing = &watch->standing;
    if (standing->attribute)
        standing->score = score(watch, standing);
    if (watch->events < needed * LENIENCE || standing->score < LEAST_SCORE * LENIENCE)
        *standing = (struct split){0};

    struct split best = watch->events >= needed ? best_split(watch, channel) : (struct split){0};
    if (best.score <= standing->score * INCUMBENCY)
        best.attribute = NULL;
    watch->rival_wins = best.attribute == watch->rival.attribute ? watch->rival_wins + 1 : 1;
    watch->rival = best;
    if (!best.attribute || watch->rival_wins < REVIEWS_TO_WIN)
        return;
    if (standing->attribute)
        tree_withdraw(tree, channel, name_of(standing->attribute), traffic_analysis.name);
    *standing = best;
}

/* ---- Claiming ---- */

static void claim_part(struct channel_tree *tree, struct channel *parent, const struct split *split, unsigned orders,
                       const struct value *literal, double share, bool may_create)
{
    struct phrase reason =
        phrase_of("%.0f%% of a busy channel, split %s", 100 * share,
                  split->by_threshold ? "near the middle of this number" : "by this attribute's few values");
    struct step step;
    if (step_of_test(&step, name_of(split->attribute), orders, literal))
        tree_claim(tree, parent, &step, &(struct claim){traffic_analysis.name, reason.string, may_create, share});
}

static void claim_split(struct channel_tree *tree, struct channel *channel, const struct watch *watch)
{
    const struct split *split = &watch->standing;
    const struct sketch *sketch = &split->attribute->sketch;
    if (split->by_threshold) {
        struct value threshold = value_double(split->threshold);
        double numbers = sketch->number_weight / watch->events, below = sketch_share_below(sketch, split->threshold);
        claim_part(tree, channel, split, ORDER_LESS, &threshold, numbers * below, true);
        claim_part(tree, channel, split, ORDER_GREATER | ORDER_EQUAL, &threshold, numbers * (1 - below), true);
        return;
    }
    for (const struct sketch_counter *counter = sketch->counters; counter < sketch->counters + SKETCH_COUNTERS;
         counter++)
        if (is_class(sketch, counter, LENIENCE))
            claim_part(tree, channel, split, ORDER_EQUAL, &counter->value, counter->weight / watch->events,
                       is_class(sketch, counter, 1));
}

/* Attributes that have stopped coming make room for others. */
static void fade(struct watch *watch, double factor)
{
    watch->events *= factor;
    for (size_t i = watch->attribute_count; i--;) {
        struct attribute *attribute = watch->attributes[i];
        sketch_fade(&attribute->sketch, factor);
        if (attribute->sketch.weight < watch->events * LEAST_CLASS_SHARE && attribute != watch->standing.attribute &&
            attribute != watch->rival.attribute) {
            free(attribute);
            watch->attributes[i] = watch->attributes[--watch->attribute_count];
        }
    }
}

static void review(void *state, struct channel_tree *tree)
{
    struct analysis *analysis = state;
    double fading = analysis->reviewed ? exp((double)(analysis->reviewed - tree->now) / MEMORY) : 1;
    analysis->reviewed = tree->now;
    struct watch *watch, *ended[MOST_WATCHED];
    size_t ended_count = 0;
    TABLE_EACH (watch, &analysis->watches) {
        struct channel *channel = tree_find(tree, text_of(watch->path));
        fade(watch, fading);
        if (!channel || watch->events < 0.5) {
            ended[ended_count++] = watch;
            continue;
        }
        choose(analysis, watch, tree, channel);
        if (watch->standing.attribute)
            claim_split(tree, channel, watch);
    }
    while (ended_count--) {
        table_remove(&analysis->watches, hash_text(text_of(ended[ended_count]->path)), ended[ended_count]);
        free_watch(ended[ended_count]);
    }
}

const struct policy traffic_analysis = {"traffic", create, destroy, published, .review = review};
