/* The descent's way through boxes whose subjects are slots that hold numbers. */
#include "matcher/alpha/descent.h"

#include "base/cpu.h"

/* A bit for each lane that is not zero. */
static ALWAYS_INLINE unsigned lane_bits(const box_lanes *lanes)
{
#if defined(__x86_64__)
    __m128i low = (__m128i)__builtin_shufflevector(*lanes, *lanes, 0, 1, 2, 3, 4, 5, 6, 7);
    __m128i high = (__m128i)__builtin_shufflevector(*lanes, *lanes, 8, 9, 10, 11, 12, 13, 14, 15);
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(low, high));
#else
    unsigned bits = 0;
    for (unsigned i = 0; i < BOX_FANOUT; i++)
        bits |= (unsigned)((*lanes)[i] & 1) << i;
    return bits;
#endif
}

/* Finds the boxes that hold the row, `strictly` or with their edges. False when a subject is of another sort. */
static ALWAYS_INLINE bool test_boxes(struct box_node *node, unsigned dimensions, const struct value *row, bool strictly,
                                     unsigned *holding)
{
    box_lanes marks = {0};
    size_t count = node->axes[0].count;
    const int16_t *low = box_bounds(node, dimensions, 0);
#pragma GCC unroll 4
    for (unsigned i = 0; i < BOX_MAX_DIMENSIONS; i++, low += 2 * count) {
        const struct box_axis *axis = &node->axes[i];
        if (i == dimensions)
            break;
        if (UNLIKELY(axis->slot == BOX_COMPUTED))
            return false;
        const struct value *value = &row[axis->slot];
        double key = (double)value->integer;
        if (UNLIKELY(value->kind != VALUE_INT)) {
            if (value->kind != VALUE_DOUBLE)
                return false;
            key = value->real;
        }
        int16_t scaled = box_scale(axis, key);
        box_lanes lows = *(const box_lanes *)low, highs = *(const box_lanes *)(low + count);
        marks |= strictly ? ~((scaled > lows) & (highs > scaled)) : (lows > scaled) | (scaled > highs);
    }
    *holding = box_all_children(node) & ~lane_bits(&marks);
    return true;
}

/* The usual numbers of dimensions have code of their own. */
static ALWAYS_INLINE bool test_step(const struct step *step, bool strictly, unsigned *holding)
{
    struct box_node *node = ref_boxes(step->ref);
    const struct value *row = step->binding->row;
    unsigned dimensions = ref_dimensions(step->ref);
    return dimensions == 2   ? test_boxes(node, 2, row, strictly, holding)
           : dimensions == 1 ? test_boxes(node, 1, row, strictly, holding)
                             : test_boxes(node, dimensions, row, strictly, holding);
}

/* Tests all the nodes first and follows their children after, so that no test waits on a branch that another's result
 * decides. */
static ALWAYS_INLINE void visit_boxes(struct descent *descent, const struct step *steps, size_t count)
{
    struct finding {
        const struct step *step;
        unsigned holding;
    } findings[DESCENT_RUN], *end = findings;
    for (const struct step *step = steps; step < steps + count; step++) {
        unsigned holding;
        if (UNLIKELY(!test_step(step, false, &holding)))
            holding = descent_boxes_holding(descent, step->ref, step->binding);
        *end = (struct finding){step, holding};
        end += holding != 0;
        /* The first children; or the node again, which costs less than a branch. */
        size_t children = (step->ref >> REF_REACH_SHIFT) * 2 + CACHE_LINE / 2;
        __builtin_prefetch((const char *)ref_boxes(step->ref) + (children & (0 - (size_t)(holding != 0))));
    }
    struct tails tails = descent->tails;
    for (const struct finding *found = findings; found < end; found++) {
        const struct step *step = found->step;
        const index_ref *children = box_children(ref_boxes(step->ref), ref_dimensions(step->ref));
        unsigned holding = found->holding, within;
        do {
            unsigned lane = (unsigned)__builtin_ctz(holding);
            index_ref child = children[lane];
            follow(&tails, child, step->binding);
            if ((child & REF_KIND_MASK) == REF_PROVEN_ALPHA &&
                UNLIKELY(!test_step(step, true, &within) || !(within >> lane & 1)))
                tails.candidates[-1].ref ^= REF_PROVEN_ALPHA ^ REF_ALPHA;
        } while ((holding &= holding - 1));
    }
    descent->tails = tails;
}

AVX2_TARGET static void visit_boxes_with_avx2(struct descent *descent, const struct step *steps, size_t count)
{
    visit_boxes(descent, steps, count);
}

void descent_visit_boxes(struct descent *descent, const struct step *steps, size_t count)
{
    if (cpu_has_avx2())
        visit_boxes_with_avx2(descent, steps, count);
    else
        visit_boxes(descent, steps, count);
}
