/* The descent's slower ways, for a subject that is computed, and for boxes when it is not a plain number. */
#include "matcher/alpha/descent.h"

#define COMPUTED_BYTES MIB /* that remembered values may keep in the scratch memory */

/* An event meets the same subject at each level of a trie or a tree, so its value is remembered. */
bool descent_compute(struct descent *descent, const struct expr *code, const struct binding *binding,
                     struct value *value)
{
    struct search *search = descent->search;
    struct evaluator *evaluator = descent->evaluator;
    struct computed *known =
        &search->computed[(hash_word((uintptr_t)code) + (size_t)(binding - search->bindings)) % SEARCH_COMPUTED];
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
static unsigned boxes_meeting(index_ref ref, unsigned dimension, struct extent extent)
{
    if (extent.least > extent.greatest)
        extent = (struct extent){BOX_NO_VALUE, BOX_NO_VALUE};
    const int16_t *low = box_bounds(ref_boxes(ref), ref_dimensions(ref), dimension),
                  *high = low + ref_boxes(ref)->axes[0].count;
#if defined(__x86_64__)
    /* In halves, since the compiler would take a vector that is too wide for the processor a lane at a time. */
    __m128i least = _mm_set1_epi16(extent.least), greatest = _mm_set1_epi16(extent.greatest), outside[2];
    for (unsigned half = 0; half < 2; half++)
        outside[half] = _mm_or_si128(_mm_cmpgt_epi16(_mm_loadu_si128((const __m128i *)low + half), greatest),
                                     _mm_cmpgt_epi16(least, _mm_loadu_si128((const __m128i *)high + half)));
    return ~(unsigned)_mm_movemask_epi8(_mm_packs_epi16(outside[0], outside[1]));
#else
    unsigned meeting = 0;
    for (unsigned i = 0; i < BOX_FANOUT; i++)
        meeting |= (unsigned)(low[i] <= extent.greatest && extent.least <= high[i]) << i;
    return meeting;
#endif
}

static unsigned boxes_holding_list(index_ref ref, unsigned dimension, const struct value *list)
{
    struct box_node *node = ref_boxes(ref);
    const uint16_t *fitting = box_extras(node, ref_dimensions(ref))->fitting;
    struct extent whole = EMPTY_EXTENT;
    unsigned inside = fitting[FIT_ANY_LIST] | boxes_meeting(ref, dimension, whole);
    for (uint32_t i = 0; i < list->length; i++) {
        struct extent member = EMPTY_EXTENT;
        extend(&member, &node->axes[dimension], &list->items[i]);
        inside |= boxes_meeting(ref, dimension, member);
        whole = (struct extent){LESSER(whole.least, member.least), GREATER(whole.greatest, member.greatest)};
    }
    return inside | (boxes_meeting(ref, dimension, whole) & fitting[FIT_EACH_BOUND]);
}

unsigned descent_boxes_holding(struct descent *descent, index_ref ref, const struct binding *binding)
{
    struct box_node *node = ref_boxes(ref);
    unsigned inside = box_all_children(node);
    for (unsigned i = 0; i < ref_dimensions(ref) && inside; i++) {
        const struct box_axis *axis = &node->axes[i];
        struct value value;
        if (axis->slot != BOX_COMPUTED)
            value = binding->row[axis->slot];
        else if (!descent_compute(descent, box_extras(node, ref_dimensions(ref))->codes[i], binding, &value))
            continue;
        if (value.kind == VALUE_LIST) {
            inside &= boxes_holding_list(ref, i, &value);
            continue;
        }
        double key;
        int16_t scaled = range_key(&value, &key) ? box_scale(axis, key) : BOX_NO_VALUE;
        inside &= boxes_meeting(ref, i, (struct extent){scaled, scaled});
    }
    return inside;
}
