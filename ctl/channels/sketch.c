#include "ctl/channels/sketch.h"

#include "base/buffer.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define EVEN_ENOUGH 0.1
/* Among n steady values, about ln(n) set a record. */
#define CLIMBING_SHARE 0.1

static void count_value(struct sketch *sketch, const struct value *value, double weight)
{
    uint64_t hash = value_hash(value);
    struct sketch_counter *end = sketch->counters + SKETCH_COUNTERS;
    double toll = weight;
    for (struct sketch_counter *counter = sketch->counters; counter < end; counter++) {
        if (counter->weight && counter->hash == hash) {
            counter->weight += weight;
            return;
        }
        toll = LESSER(toll, counter->weight);
    }
    for (struct sketch_counter *counter = sketch->counters; counter < end; counter++)
        counter->weight -= toll;
    if (weight == toll)
        return;
    struct sketch_counter *least = sketch->counters;
    while (least->weight > 0)
        least++;
    *least = (struct sketch_counter){weight - toll, hash, *value};
    if (value->kind == VALUE_STRING)
        least->value.string = value->length ? memcpy(least->string, value->string, value->length) : "";
}

static void keep_number(struct sketch *sketch, double number, double weight)
{
    sketch->numbers++;
    if (!sketch->reservoir_count || number > sketch->highest) {
        sketch->record_highs++;
        sketch->highest = number;
    }
    sketch->number_weight += weight;
    uint64_t draw = hash_word(++sketch->draws);
    if (sketch->reservoir_count < SKETCH_RESERVOIR)
        sketch->reservoir[sketch->reservoir_count++] = number;
    else if ((double)(draw >> 11) * 0x1p-53 * sketch->number_weight < SKETCH_RESERVOIR * weight)
        sketch->reservoir[draw % SKETCH_RESERVOIR] = number;
}

void sketch_add(struct sketch *sketch, const struct value *scalar, double weight)
{
    sketch->weight += weight;
    if (scalar->kind != VALUE_STRING || scalar->length <= SKETCH_STRING_BYTES)
        count_value(sketch, scalar, weight);
    if (value_is_number(scalar))
        keep_number(sketch, value_as_double(scalar), weight);
}

void sketch_fade(struct sketch *sketch, double factor)
{
    sketch->weight *= factor;
    sketch->number_weight *= factor;
    sketch->numbers *= factor;
    sketch->record_highs *= factor;
    for (size_t i = 0; i < SKETCH_COUNTERS; i++)
        sketch->counters[i].weight *= factor;
}

double sketch_share_below(const struct sketch *sketch, double threshold)
{
    unsigned below = 0;
    for (unsigned i = 0; i < sketch->reservoir_count; i++)
        below += sketch->reservoir[i] < threshold;
    return below ? (double)below / sketch->reservoir_count : 0;
}

static double unevenness(const struct sketch *sketch, double threshold)
{
    return fabs(sketch_share_below(sketch, threshold) - 0.5);
}

double sketch_middle(const struct sketch *sketch)
{
    double best = sketch->reservoir[0], least = unevenness(sketch, best);
    for (unsigned i = 1; i < sketch->reservoir_count; i++) {
        double own = unevenness(sketch, sketch->reservoir[i]);
        if (own < least) {
            best = sketch->reservoir[i];
            least = own;
        }
    }
    for (int digits = 1; digits < DBL_DIG; digits++) {
        double rounded = strtod(FORMATTED("%.*g", digits, best), NULL);
        if (unevenness(sketch, rounded) <= least + EVEN_ENOUGH)
            return rounded;
    }
    return best;
}

bool sketch_is_climbing(const struct sketch *sketch)
{
    return sketch->record_highs > sketch->numbers * CLIMBING_SHARE;
}
