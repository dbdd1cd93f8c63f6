#include "matcher/aggregate/measure.h"

#define MEMBERS_PER_WORK 8

/* All that is kept starts with its value, except a MEASURE_DISTINCT's. */
struct link {
    struct value value;
    struct link *older, *newer;
};

struct chain {
    struct link *oldest, *newest;
};

struct counted_chain {
    struct chain chain;
    uint64_t count;
};

static void chain_append(struct chain *chain, struct link *link)
{
    link->older = chain->newest;
    link->newer = NULL;
    *(chain->newest ? &chain->newest->newer : &chain->oldest) = link;
    chain->newest = link;
}

static void chain_remove(struct chain *chain, const struct link *link)
{
    *(link->older ? &link->older->newer : &chain->oldest) = link->newer;
    *(link->newer ? &link->newer->older : &chain->newest) = link->older;
}

/* ---- Sums ---- */

bool sum_allow_doubles(struct shard *shard, const struct node *node, struct running_sum *sum)
{
    if (!sum->doubles && (sum->doubles = state_alloc(shard, node, sizeof *sum->doubles, 0)))
        *sum->doubles = (struct sum_of_doubles){0};
    return sum->doubles;
}

bool moments_allow(struct shard *shard, const struct node *node, struct moments **moments, struct limb_range range)
{
    struct moments *old = *moments;
    if (old && (range = limb_range_union(range, old->range)).width == old->range.width)
        return true;
    struct moments *wider = state_alloc(shard, node, moments_size(range), 0);
    if (!wider)
        return false;
    moments_init(wider, range);
    if (old) {
        moments_merge(wider, old, 1);
        state_free(shard, node, old, 0);
    }
    *moments = wider;
    return true;
}

static bool moments_enter(struct shard *shard, const struct node *node, struct moments **moments, struct value *kept,
                          const struct value *argument)
{
    *kept = value_unknown();
    if (!value_is_number(argument))
        return true;
    if (!moments_allow(shard, node, moments, moments_range_of(argument)))
        return false;
    *kept = *argument;
    moments_change(*moments, kept, 1);
    return true;
}

/* ---- Extremes: the values that can still be the least (or greatest) form a chain, with the best at its front ---- */

static void extreme_enter(struct chain *chain, struct link *entering, const struct value *argument, enum order beats)
{
    entering->value = value_is_number(argument) ? *argument : value_unknown();
    if (!value_is_number(argument))
        return;
    while (chain->newest && order_of_numbers(argument, &chain->newest->value) == beats)
        chain->newest = chain->newest->older;
    chain_append(chain, entering);
}

/* ---- Percentiles: the numbers up to the wanted rank are in one heap, and the rest in another ---- */

struct running_percentile {
    struct heap_node *lower, *upper;
    uint64_t count, lower_count;
};

static void percentile_balance(struct running_percentile *percentile, uint64_t parameter)
{
    uint64_t rank = LESSER(percentile_rank(parameter, percentile->count), percentile->count);
    for (; percentile->lower_count > rank; percentile->lower_count--)
        heap_add(&percentile->upper, heap_pop(&percentile->lower, ORDER_GREATER), ORDER_LESS);
    for (; percentile->lower_count < rank; percentile->lower_count++)
        heap_add(&percentile->lower, heap_pop(&percentile->upper, ORDER_LESS), ORDER_GREATER);
}

static bool is_in_lower(const struct running_percentile *percentile, const struct heap_node *number)
{
    return percentile->lower && heap_compare(number, percentile->lower) != ORDER_GREATER;
}

static void percentile_enter(struct running_percentile *percentile, struct heap_node *kept, uint64_t parameter)
{
    bool lower = is_in_lower(percentile, kept);
    heap_add(lower ? &percentile->lower : &percentile->upper, kept, lower ? ORDER_GREATER : ORDER_LESS);
    percentile->lower_count += lower;
    percentile->count++;
    percentile_balance(percentile, parameter);
}

static void percentile_leave(struct running_percentile *percentile, struct heap_node *kept, uint64_t parameter)
{
    bool lower = is_in_lower(percentile, kept);
    heap_remove(lower ? &percentile->lower : &percentile->upper, kept, lower ? ORDER_GREATER : ORDER_LESS);
    percentile->lower_count -= lower;
    percentile->count--;
    percentile_balance(percentile, parameter);
}

/* ---- Different values: each has a record, whose owner is the running part ---- */

struct distinct_value {
    struct keyed_record keyed;
    uint64_t samples;
    char key[];
};

static bool distinct_enter(struct shard *shard, const struct node *node, uint64_t *count, struct distinct_value **kept,
                           const struct value *argument)
{
    struct key key;
    *kept = NULL;
    if (!key_of_value(shard, argument, &key))
        return true;
    struct distinct_value *value = (struct distinct_value *)keyed_find(&shard->records, count, key);
    if (!value) {
        value = state_alloc(shard, node, sizeof *value + key.bytes.length, 0);
        if (!value)
            return false;
        keyed_add(&shard->records, &value->keyed, value->key, count, key);
        value->samples = 0;
        ++*count;
    }
    value->samples++;
    *kept = value;
    return true;
}

static void distinct_leave(struct shard *shard, const struct node *node, uint64_t *count, struct distinct_value *value)
{
    if (!value || --value->samples)
        return;
    --*count;
    records_remove(&shard->records, &value->keyed.record);
    state_free(shard, node, value, 0);
}

/* The same, ranked. */
struct running_frequencies {
    uint64_t count;
    struct heap_node *ranks;
};

struct frequency {
    struct keyed_record keyed;
    struct heap_node rank; /* how often it stands in the window, then where it first does, negated */
    struct chain occurrences;
    char key[];
};

struct occurrence {
    struct link link;
    struct frequency *frequency; /* NULL for what is no scalar */
    uint64_t order, times;
};

static bool frequency_enter(struct shard *shard, const struct node *node, struct running_frequencies *running,
                            struct occurrence *kept, const struct value *argument, uint64_t order)
{
    struct key key;
    *kept = (struct occurrence){.order = order};
    if (!key_of_value(shard, argument, &key))
        return true;
    struct frequency *frequency = (struct frequency *)keyed_find(&shard->records, running, key);
    if (!frequency) {
        frequency = state_alloc(shard, node, sizeof *frequency + key.bytes.length, 0);
        if (!frequency)
            return false;
        *frequency = (struct frequency){.rank = {value_int(0), -(int64_t)order}};
        keyed_add(&shard->records, &frequency->keyed, frequency->key, running, key);
        heap_add(&running->ranks, &frequency->rank, ORDER_GREATER);
        running->count++;
    }
    kept->frequency = frequency;
    kept->link.value = argument->kind == VALUE_STRING ? key_first_value(keyed_key(&frequency->keyed)) : *argument;
    chain_append(&frequency->occurrences, &kept->link);
    frequency_repeat(running, kept, 1);
    return true;
}

/* Without `running`, the ranks are left as they are. */
static void frequency_leave(struct shard *shard, const struct node *node, struct running_frequencies *running,
                            const struct occurrence *kept)
{
    struct frequency *frequency = kept->frequency;
    if (!frequency)
        return;
    frequency->rank.value.integer -= (int64_t)kept->times;
    if (running) {
        chain_remove(&frequency->occurrences, &kept->link);
        heap_remove(&running->ranks, &frequency->rank, ORDER_GREATER);
        running->count -= !frequency->rank.value.integer;
    }
    if (!frequency->rank.value.integer) {
        records_remove(&shard->records, &frequency->keyed.record);
        state_free(shard, node, frequency, 0);
    } else if (running) {
        frequency->rank.order = -(int64_t)((const struct occurrence *)frequency->occurrences.oldest)->order;
        heap_add(&running->ranks, &frequency->rank, ORDER_GREATER);
    }
}

void *frequency_find(struct shard *shard, void *running, const struct value *argument)
{
    struct key key;
    const struct frequency *frequency =
        key_of_value(shard, argument, &key) ? (struct frequency *)keyed_find(&shard->records, running, key) : NULL;
    return frequency ? frequency->occurrences.newest : NULL;
}

void frequency_repeat(void *running, void *kept, uint64_t times)
{
    struct occurrence *occurrence = kept;
    if (!occurrence->frequency)
        return;
    occurrence->times += times;
    occurrence->frequency->rank.value.integer += (int64_t)times;
    heap_promote(&((struct running_frequencies *)running)->ranks, &occurrence->frequency->rank, ORDER_GREATER);
}

uint64_t frequency_times(const void *kept)
{
    return ((const struct occurrence *)kept)->times;
}

/* ---- Values as they are ---- */

/* A copy that borrows anything points to the start of its block. */
bool value_keep_borrowed(struct shard *shard, const struct node *node, struct value *kept, const struct value *value)
{
    size_t size = value_borrowed_size(value);
    char *room = kept->kind >= VALUE_STRING && kept->length ? (char *)kept->string : NULL;
    if (room && (!size || size > pool_block_size(&shard->pool, room))) {
        state_free(shard, node, room, 0);
        room = NULL;
    }
    if (!room)
        room = size ? state_alloc(shard, node, size, 0) : (char *)kept; /* an empty value needs only an address */
    *kept = room ? value_copy(value, &room) : value_unknown();
    return room;
}

static bool takes_value(const struct measure *measure, const struct value *value)
{
    return measure->kind == MEASURE_VALUES || value_is_scalar(value);
}

static bool value_enter(struct shard *shard, const struct node *node, const struct measure *measure,
                        struct counted_chain *values, struct link *kept, const struct value *argument)
{
    kept->value = value_unknown();
    bool whole = !takes_value(measure, argument) || value_keep(shard, node, &kept->value, argument);
    if (takes_value(measure, &kept->value)) {
        chain_append(&values->chain, kept);
        values->count++;
    }
    return whole;
}

/* ---- Any measure ---- */

static const struct {
    uint8_t running, kept;
} sizes[] = {
    [MEASURE_SUM] = {sizeof(struct running_sum), sizeof(struct value)},
    [MEASURE_MIN] = {sizeof(struct chain), sizeof(struct link)},
    [MEASURE_MAX] = {sizeof(struct chain), sizeof(struct link)},
    [MEASURE_MOMENTS] = {sizeof(struct moments *), sizeof(struct value)},
    [MEASURE_PERCENTILE] = {sizeof(struct running_percentile), sizeof(struct heap_node)},
    [MEASURE_FREQUENCIES] = {sizeof(struct running_frequencies), sizeof(struct occurrence)},
    [MEASURE_VALUES] = {sizeof(struct counted_chain), sizeof(struct link)},
    [MEASURE_SCALARS] = {sizeof(struct counted_chain), sizeof(struct link)},
    [MEASURE_DISTINCT] = {sizeof(uint64_t), sizeof(struct distinct_value *)},
    [MEASURE_PREVIOUS] = {0, 0},
};

size_t measure_running_size(const struct measure *measure)
{
    return sizes[measure->kind].running;
}

size_t measure_kept_size(const struct measure *measure)
{
    return sizes[measure->kind].kept;
}

bool measure_enter(struct shard *shard, const struct node *node, const struct measure *measure, void *running,
                   void *kept, const struct value *argument, uint64_t order)
{
    switch (measure->kind) {
    case MEASURE_SUM:
        return sum_enter(shard, node, running, kept, argument);
    case MEASURE_MIN:
    case MEASURE_MAX:
        extreme_enter(running, kept, argument, measure->kind == MEASURE_MIN ? ORDER_LESS : ORDER_GREATER);
        return true;
    case MEASURE_MOMENTS:
        return moments_enter(shard, node, running, kept, argument);
    case MEASURE_PERCENTILE:
        *(struct heap_node *)kept =
            (struct heap_node){value_is_number(argument) ? *argument : value_unknown(), (int64_t)order};
        if (value_is_number(argument))
            percentile_enter(running, kept, measure->parameter);
        return true;
    case MEASURE_FREQUENCIES:
        return frequency_enter(shard, node, running, kept, argument, order);
    case MEASURE_VALUES:
    case MEASURE_SCALARS:
        return value_enter(shard, node, measure, running, kept, argument);
    case MEASURE_DISTINCT:
        return distinct_enter(shard, node, running, kept, argument);
    default:
        return true;
    }
}

void measure_leave(struct shard *shard, const struct node *node, const struct measure *measure, void *running,
                   void *kept)
{
    switch (measure->kind) {
    case MEASURE_SUM:
        sum_change(running, kept, -1);
        break;
    case MEASURE_MIN:
    case MEASURE_MAX:
        if (((struct chain *)running)->oldest == kept)
            chain_remove(running, kept);
        break;
    case MEASURE_MOMENTS:
        if (value_is_number(kept))
            moments_change(*(struct moments **)running, kept, -1);
        break;
    case MEASURE_PERCENTILE:
        if (value_is_number(kept))
            percentile_leave(running, kept, measure->parameter);
        break;
    case MEASURE_FREQUENCIES:
        frequency_leave(shard, node, running, kept);
        break;
    case MEASURE_VALUES:
    case MEASURE_SCALARS:
        if (takes_value(measure, kept)) {
            chain_remove(running, kept);
            ((struct counted_chain *)running)->count--;
        }
        value_keep(shard, node, kept, &(struct value){0});
        break;
    case MEASURE_DISTINCT:
        distinct_leave(shard, node, running, *(struct distinct_value **)kept);
        break;
    default:
        break;
    }
}

void measure_discard(struct shard *shard, const struct node *node, const struct measure *measure, void *running,
                     void *kept)
{
    if (measure->kind == MEASURE_FREQUENCIES)
        frequency_leave(shard, node, NULL, kept);
    else if (measure->kind == MEASURE_VALUES || measure->kind == MEASURE_SCALARS)
        value_keep(shard, node, kept, &(struct value){0});
    else if (measure->kind == MEASURE_DISTINCT)
        distinct_leave(shard, node, running, *(struct distinct_value **)kept);
}

void measure_release(struct shard *shard, const struct node *node, const struct measure *measure, void *running)
{
    void *block = measure->kind == MEASURE_SUM       ? (void *)((struct running_sum *)running)->doubles
                  : measure->kind == MEASURE_MOMENTS ? *(struct moments **)running
                                                     : NULL;
    if (block)
        state_free(shard, node, block, 0);
}

struct value measure_argument(const struct measure *measure, const void *kept)
{
    if (measure->kind == MEASURE_PREVIOUS)
        return value_unknown();
    if (measure->kind != MEASURE_DISTINCT)
        return *(const struct value *)kept;
    const struct distinct_value *value = *(struct distinct_value *const *)kept;
    return value ? key_first_value(keyed_key(&value->keyed)) : value_unknown();
}

/* ---- Results ---- */

struct value measure_result(const struct aggregate_result *result, const void *running)
{
    const struct link *link = NULL;
    switch (result->op) {
    case EXPR_SUM:
    case EXPR_AVG:
        return sum_result(running, result->op == EXPR_AVG);
    case EXPR_DISTINCT:
        return value_int(*(const int64_t *)running);
    case EXPR_STDDEV:
        return moments_deviation(*(struct moments *const *)running);
    case EXPR_PERCENTILE: {
        const struct heap_node *number = ((const struct running_percentile *)running)->lower;
        return number ? number->value : value_unknown();
    }
    case EXPR_MIN:
    case EXPR_MAX:
    case EXPR_FIRST:
        link = ((const struct chain *)running)->oldest;
        break;
    case EXPR_LAST:
    case EXPR_PREV:
        link = ((const struct chain *)running)->newest;
        for (unsigned back = result->n; link && back; back--)
            link = link->older;
        break;
    default:
        break;
    }
    return link ? link->value : value_unknown();
}

static void list_values(const struct counted_chain *values, struct value *items)
{
    for (const struct link *link = values->chain.oldest; link; link = link->newer)
        *items++ = link->value;
}

static void list_most_frequent(struct running_frequencies *running, struct value *items, size_t count)
{
    struct heap_node *taken = NULL;
    for (size_t i = 0; i < count; i++) {
        struct heap_node *rank = heap_pop(&running->ranks, ORDER_GREATER);
        items[i] = CONTAINER_OF(rank, struct frequency, rank)->occurrences.oldest->value;
        rank->next = taken;
        taken = rank;
    }
    for (struct heap_node *next; taken; taken = next) {
        next = taken->next;
        heap_add(&running->ranks, taken, ORDER_GREATER);
    }
}

void measures_make_lists(struct shard *shard, const struct node *node, const struct aggregation *aggregation,
                         char *running, struct value *results)
{
    struct evaluator *evaluator = shard->options.evaluator;
    node_pays(shard, node);
    for (unsigned i = 0; i < aggregation->result_count; i++) {
        const struct aggregate_result *result = &aggregation->results[i];
        if (result->op != EXPR_COLLECT && result->op != EXPR_TOP)
            continue;
        void *own = running + aggregation->measures[result->measure].in_group;
        size_t count = result->op == EXPR_TOP ? LESSER(((struct running_frequencies *)own)->count, result->n)
                                              : ((struct counted_chain *)own)->count;
        struct value *items = evaluator_charge(evaluator, count / MEMBERS_PER_WORK)
                                  ? aggregate_scratch(evaluator, count * sizeof *items)
                                  : NULL;
        if (!items)
            return;
        if (result->op == EXPR_TOP)
            list_most_frequent(own, items, count);
        else
            list_values(own, items);
        results[i] = value_list(items, count);
    }
}
