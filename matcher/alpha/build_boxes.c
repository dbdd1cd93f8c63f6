/* Builds a tree of boxes from the top down, splitting each time where a point will miss the most. */
#include "matcher/alpha/builder.h"

#include <math.h>

#define SCALED_REACH 32000.0 /* short of the clamp, so that keys beyond every bound differ from the last bound */

struct span {
    double low, high;
};

struct dimension {
    uint32_t subject;
    unsigned uses;      /* in the sample */
    struct span extent; /* of its finite bounds */
};

struct dimensions {
    unsigned count;
    struct dimension of[BUILDER_SAMPLE];
};

struct part {
    struct term *terms;
    size_t count;
};

/* Terms are ordered by one bound of one subject. */
struct cut {
    uint32_t subject;
    bool by_high;
};

static const struct atom *range_on(const struct term *term, uint32_t subject)
{
    for (unsigned i = 0; i < term->atom_count; i++)
        if (term->atoms[i].kind == ATOM_RANGE && term->atoms[i].subject == subject)
            return &term->atoms[i];
    return NULL;
}

static void widen(struct span *span, double bound)
{
    if (isfinite(bound))
        *span = (struct span){LESSER(span->low, bound), GREATER(span->high, bound)};
}

static void note_range(struct dimensions *found, const struct atom *range)
{
    unsigned i = 0;
    while (i < found->count && found->of[i].subject != range->subject)
        i++;
    if (i == COUNT_OF(found->of))
        return;
    if (i == found->count)
        found->of[found->count++] = (struct dimension){range->subject, 0, {INFINITY, -INFINITY}};
    found->of[i].uses++;
    widen(&found->of[i].extent, range->low);
    widen(&found->of[i].extent, range->high);
    for (; i > 0 && found->of[i].uses > found->of[i - 1].uses; i--) {
        struct dimension commoner = found->of[i];
        found->of[i] = found->of[i - 1];
        found->of[i - 1] = commoner;
    }
}

/* The commonest subjects first. */
static void find_dimensions(struct part part, struct dimensions *found)
{
    found->count = 0;
    for (size_t i = 0; i < LESSER(part.count, BUILDER_SAMPLE); i++) {
        const struct term *term = builder_sample(part.terms, part.count, i);
        for (unsigned atom = 0; atom < term->atom_count; atom++)
            if (term->atoms[atom].kind == ATOM_RANGE)
                note_range(found, &term->atoms[atom]);
    }
    found->count = LESSER(found->count, BOX_MAX_DIMENSIONS);
}

static double cut_key(const struct term *term, struct cut cut)
{
    const struct atom *range = range_on(term, cut.subject);
    if (!range)
        return cut.by_high ? INFINITY : -INFINITY;
    return cut.by_high ? range->high : range->low;
}

/* How far the bounds are spread, against how wide the ranges are: cutting helps only while the first is larger. */
static double cut_gain(struct part part, struct cut cut, struct span extent)
{
    size_t samples = LESSER(part.count, BUILDER_SAMPLE);
    struct span spread = {INFINITY, -INFINITY};
    double width = (extent.high - extent.low) * 1e-9;
    for (size_t i = 0; i < samples; i++) {
        const struct atom *range = range_on(builder_sample(part.terms, part.count, i), cut.subject);
        if (!range)
            continue;
        widen(&spread, cut.by_high ? range->high : range->low);
        double inside = LESSER(range->high, extent.high) - GREATER(range->low, extent.low);
        width += GREATER(inside, 0) / (double)samples;
    }
    return spread.high > spread.low ? (spread.high - spread.low) / width : 0;
}

static void swap_terms(struct term *a, struct term *b)
{
    struct term first = *a;
    *a = *b;
    *b = first;
}

/* Quickselect: no term before `position` has a greater key than one from it on. */
static void select_at(struct part part, size_t position, struct cut cut)
{
    for (size_t start = 0, end = part.count; end - start > 1;) {
        double pivot = cut_key(&part.terms[start + hash_combine(start, end) % (end - start)], cut);
        size_t less = start, more = end;
        for (size_t i = start; i < more;) {
            double key = cut_key(&part.terms[i], cut);
            if (key < pivot)
                swap_terms(&part.terms[less++], &part.terms[i++]);
            else if (key > pivot)
                swap_terms(&part.terms[--more], &part.terms[i]);
            else
                i++;
        }
        if (position >= less && position <= more)
            return;
        if (position < less)
            end = less;
        else
            start = more;
    }
}

/* Moves the terms that test `subject` to the front, and counts them. */
static size_t gather_testing(struct part part, uint32_t subject)
{
    size_t count = 0;
    for (size_t i = 0; i < part.count; i++)
        if (range_on(&part.terms[i], subject))
            swap_terms(&part.terms[count++], &part.terms[i]);
    return count;
}

static struct span extent_of(const struct dimension *dimension, const struct dimensions *whole)
{
    for (unsigned i = 0; i < whole->count; i++)
        if (whole->of[i].subject == dimension->subject)
            return whole->of[i].extent;
    return dimension->extent;
}

/* Reorders the part, and returns where to split it. Halves are whole multiples of `unit`, to keep nodes full. */
static size_t split(struct part part, size_t unit, const struct dimensions *whole)
{
    struct dimensions found;
    find_dimensions(part, &found);
    /* One term that ignores a subject would open its whole box in that dimension. */
    for (unsigned i = 0; i < found.count; i++)
        if (found.of[i].uses < LESSER(part.count, BUILDER_SAMPLE))
            return gather_testing(part, found.of[i].subject);

    struct cut best = {0};
    double best_gain = 0;
    for (unsigned i = 0; i < found.count * 2; i++) {
        struct cut cut = {found.of[i / 2].subject, i % 2};
        double gain = cut_gain(part, cut, extent_of(&found.of[i / 2], whole));
        if (gain > best_gain)
            best = cut, best_gain = gain;
    }
    size_t position = (part.count + unit - 1) / unit / 2 * unit;
    if (best_gain > 0)
        select_at(part, position, best);
    return position;
}

static unsigned divide(struct part all, struct part parts[BOX_FANOUT], const struct dimensions *whole)
{
    if (all.count <= BOX_FANOUT) {
        for (size_t i = 0; i < all.count; i++)
            parts[i] = (struct part){&all.terms[i], 1};
        return (unsigned)all.count;
    }
    size_t unit = BOX_FANOUT;
    while (unit * BOX_FANOUT < all.count)
        unit *= BOX_FANOUT;
    parts[0] = all;
    unsigned count = 1;
    for (; count < BOX_FANOUT; count++) {
        struct part *largest = parts;
        for (unsigned i = 1; i < count; i++)
            if (parts[i].count > largest->count)
                largest = &parts[i];
        if (largest->count <= unit)
            break;
        size_t position = split(*largest, unit, whole);
        parts[count] = (struct part){largest->terms + position, largest->count - position};
        largest->count = position;
    }
    return count;
}

/* False when a term does not test the subject. */
static bool enclose(struct part part, uint32_t subject, struct span *box)
{
    *box = (struct span){INFINITY, -INFINITY};
    for (size_t i = 0; i < part.count; i++) {
        const struct atom *range = range_on(&part.terms[i], subject);
        if (!range)
            return false;
        *box = (struct span){LESSER(box->low, range->low), GREATER(box->high, range->high)};
    }
    return true;
}

static void insert_bound(double *sorted, unsigned *count, double bound)
{
    if (!isfinite(bound))
        return;
    unsigned i = (*count)++;
    for (; i > 0 && sorted[i - 1] > bound; i--)
        sorted[i] = sorted[i - 1];
    sorted[i] = bound;
}

/* Scales the bounds to 16 bits, leaving out far outliers, which would squeeze the others into one step. */
static struct box_axis fit_axis(const double *sorted, unsigned count)
{
    if (!count)
        return (struct box_axis){.scale = 1};
    const double *first = sorted, *last = sorted + count - 1;
    for (const double *gap = first; gap < last; gap++) {
        double below = *gap - *first, above = *last - gap[1];
        if (gap[1] - *gap <= (below + above) * 256 || below + above == 0)
            continue;
        if (below > 0 && (above == 0 || gap - first >= last - gap))
            last = gap;
        else
            first = gap + 1;
        gap = first - 1;
    }
    double half = *last / 2 - *first / 2;
    if (half == 0)
        half = GREATER(fabs(*first) * 1e-6, 1e-6);
    double scale = SCALED_REACH / half;
    return (struct box_axis){*first / 2 + *last / 2, (float)GREATER(LESSER(scale, 1e37), 1e-37)};
}

struct box_bounds {
    int16_t low[BOX_FANOUT], high[BOX_FANOUT];
};

static int16_t scale_bound(const struct box_axis *axis, double bound)
{
    return (int16_t)(isfinite(bound) ? box_scale(axis, bound) : bound < 0 ? -BOX_INFINITE : BOX_INFINITE);
}

/* False when no part tests the subject. */
static bool bound_parts(const struct part *parts, unsigned count, uint32_t subject, struct box_axis *axis,
                        struct box_bounds *bounds)
{
    struct span boxes[BOX_FANOUT];
    double sorted[BOX_FANOUT * 2];
    unsigned tested = 0, bound_count = 0;
    for (unsigned i = 0; i < count; i++) {
        if (!enclose(parts[i], subject, &boxes[i]))
            continue;
        tested |= 1U << i;
        insert_bound(sorted, &bound_count, boxes[i].low);
        insert_bound(sorted, &bound_count, boxes[i].high);
    }
    *axis = fit_axis(sorted, bound_count);
    for (unsigned i = 0; i < BOX_FANOUT; i++) {
        bounds->low[i] = tested >> i & 1 ? scale_bound(axis, boxes[i].low) : BOX_NO_VALUE;
        bounds->high[i] = tested >> i & 1 ? scale_bound(axis, boxes[i].high) : BOX_INFINITE;
    }
    return tested;
}

static enum list_fit loosest_fit(struct part part)
{
    enum list_fit fit = FIT_ONE_MEMBER;
    for (const struct term *term = part.terms; term < part.terms + part.count; term++)
        for (unsigned i = 0; i < term->atom_count; i++)
            fit = GREATER(fit, (enum list_fit)term->atoms[i].fit);
    return fit;
}

/* A term that has a box to itself is tested there against its own range. */
static void prove_ranges(const struct part *parts, unsigned count, uint32_t subject)
{
    for (const struct part *part = parts; part < parts + count; part++) {
        const struct atom *range = part->count == 1 ? range_on(part->terms, subject) : NULL;
        if (range)
            part->terms->unproven &= (uint16_t) ~(1U << (range - part->terms->atoms));
    }
}

static index_ref build_node(struct builder *builder, struct part all, const struct dimensions *whole)
{
    if (all.count == 1)
        return term_leaf(all.terms);
    struct dimensions found;
    find_dimensions(all, &found);
    whole = whole ? whole : &found;
    struct part parts[BOX_FANOUT];
    unsigned count = divide(all, parts, whole), dimensions = 0;

    struct box_axis axes[BOX_MAX_DIMENSIONS] = {0};
    struct box_bounds bounds[BOX_MAX_DIMENSIONS];
    const struct expr *codes[BOX_MAX_DIMENSIONS];
    size_t code_bytes = 0;
    for (unsigned i = 0; i < found.count; i++) {
        if (!bound_parts(parts, count, found.of[i].subject, &axes[dimensions], &bounds[dimensions]))
            continue;
        prove_ranges(parts, count, found.of[i].subject);
        struct subject subject = builder_subject(builder, found.of[i].subject);
        axes[dimensions].slot = subject.code ? BOX_COMPUTED : subject.slot;
        codes[dimensions++] = subject.code;
        if (subject.code)
            code_bytes = dimensions * sizeof *codes;
    }
    axes[0].count = (uint16_t)count;

    size_t bounds_end = box_bounds_offset(dimensions, count, dimensions);
    size_t size =
        box_children_offset(dimensions, count) + count * sizeof(index_ref) + sizeof(struct box_extras) + code_bytes;
    struct box_node *node =
        region_alloc(&builder->index->region, GREATER(size, bounds_end + sizeof(box_lanes)), CACHE_LINE);
    if (!node)
        return 0;
    memcpy(node->axes, axes, box_bounds_offset(dimensions, count, 0));
    for (unsigned i = 0; i < dimensions; i++) {
        int16_t *low = box_bounds(node, dimensions, i);
        memcpy(low, bounds[i].low, count * sizeof *low);
        memcpy(low + count, bounds[i].high, count * sizeof *low);
    }
    struct box_extras *extras = box_extras(node, dimensions);
    memcpy(extras->codes, codes, code_bytes);
    for (unsigned i = 0; i < count; i++) {
        extras->fitting[loosest_fit(parts[i])] |= (uint16_t)(1U << i);
        box_children(node, dimensions)[i] = build_node(builder, parts[i], whole);
    }
    return (index_ref)node | (bounds_end / 2 - 1) << REF_REACH_SHIFT | dimensions << REF_DIMENSIONS_SHIFT | REF_BOXES;
}

index_ref build_boxes(struct builder *builder, struct term *terms, size_t count)
{
    return count ? build_node(builder, (struct part){terms, count}, NULL) : 0;
}
