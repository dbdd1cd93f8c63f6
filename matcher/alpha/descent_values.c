/* The descent's slower ways, for a subject that is computed, and for boxes when it is not a plain number. */
#include "matcher/alpha/descent.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define COMPUTED_BYTES MIB /* that remembered values may keep in the scratch memory */

/* An event meets the same subject at each level of a trie or a tree, so its value is remembered. */
bool descent_compute(struct descent *descent, const struct expr *code, const struct binding *binding,
                     struct value *value)
{
    struct search *search = descent->search;
    struct evaluator *evaluator = descent->evaluator;
    struct computed *known = &search->computed[(hash_word((uintptr_t)code) + binding->number) % SEARCH_COMPUTED];
    if (known->code != code || known->binding != binding || known->round != search->round) {
        if (evaluator->scratch.used > COMPUTED_BYTES) {
            arena_rewind(&evaluator->scratch, 0);
            search->round++;
        }
        struct scope scope;
        scope.evaluator = evaluator;
        scope.rows[0] = binding->row;
        evaluator_begin_free(evaluator);
        *known = (struct computed){code, binding, search->round, eval_operation(&scope, code)};
        known->is_sound = !evaluator_has_trouble(evaluator);
        evaluator_take_fault(evaluator);
    }
    *value = known->value;
    return known->is_sound;
}

/* The least and greatest keys in a value, scaled. It is empty while `least` is the greater. */
struct extent {
    int16_t least, greatest;
};

#define EMPTY_EXTENT ((struct extent){INT16_MAX, INT16_MIN})

static void extend(struct extent *extent, const struct box_axis *axis, const struct value *value)
{
    double key;
    for (uint32_t i = 0; value->kind == VALUE_LIST && i < value->length; i++)
        extend(extent, axis, &value->items[i]);
    if (!range_key(value, &key))
        return;
    int16_t scaled = box_scale(axis, key);
    *extent = (struct extent){LESSER(extent->least, scaled), GREATER(extent->greatest, scaled)};
}

/* The boxes whose lower bound some key meets, and whose upper bound some key meets. */
static unsigned boxes_meeting(const struct box_node *node, unsigned dimension, struct extent extent)
{
    if (extent.least > extent.greatest)
        extent = (struct extent){BOX_NO_VALUE, BOX_NO_VALUE};
    const struct box_bounds *bounds = &node->bounds[dimension];
#if defined(__x86_64__)
    /* In halves, since the compiler would take a vector that is too wide for the processor a lane at a time. */
    const __m128i *low = (const __m128i *)bounds->low, *high = (const __m128i *)bounds->high;
    __m128i least = _mm_set1_epi16(extent.least), greatest = _mm_set1_epi16(extent.greatest), outside[2];
    for (unsigned half = 0; half < 2; half++)
        outside[half] = _mm_or_si128(_mm_cmpgt_epi16(low[half], greatest), _mm_cmpgt_epi16(least, high[half]));
    return ~(unsigned)_mm_movemask_epi8(_mm_packs_epi16(outside[0], outside[1]));
#else
    unsigned meeting = 0;
    for (unsigned i = 0; i < BOX_FANOUT; i++)
        meeting |= (unsigned)(bounds->low[i] <= extent.greatest && extent.least <= bounds->high[i]) << i;
    return meeting;
#endif
}

static unsigned boxes_holding_list(const struct box_node *node, unsigned dimension, const struct value *list)
{
    struct extent whole = EMPTY_EXTENT;
    unsigned inside = node->axes[BOX_LANES_ANY_LIST].lanes | boxes_meeting(node, dimension, whole);
    for (uint32_t i = 0; i < list->length; i++) {
        struct extent member = EMPTY_EXTENT;
        extend(&member, &node->axes[dimension], &list->items[i]);
        inside |= boxes_meeting(node, dimension, member);
        whole = (struct extent){LESSER(whole.least, member.least), GREATER(whole.greatest, member.greatest)};
    }
    return inside | (boxes_meeting(node, dimension, whole) & node->axes[BOX_LANES_EACH_BOUND].lanes);
}

unsigned descent_boxes_holding(struct descent *descent, index_ref ref, const struct binding *binding)
{
    struct box_node *node = ref_boxes(ref);
    unsigned inside = node->axes[0].lanes;
    for (unsigned i = 0; i < ref_dimensions(ref) && inside; i++) {
        const struct box_axis *axis = &node->axes[i];
        struct value value;
        if (axis->slot != BOX_COMPUTED)
            value = binding->row[axis->slot];
        else if (!descent_compute(descent, box_codes(node, ref_dimensions(ref))[i], binding, &value))
            continue;
        if (value.kind == VALUE_LIST) {
            inside &= boxes_holding_list(node, i, &value);
            continue;
        }
        double key;
        int16_t scaled = range_key(&value, &key) ? box_scale(axis, key) : BOX_NO_VALUE;
        inside &= boxes_meeting(node, i, (struct extent){scaled, scaled});
    }
    return inside;
}
