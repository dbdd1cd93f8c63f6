#include "matcher/rete/range_index.h"

static struct range_page *page_create(struct shard *shard, const struct node *feeder, bool is_leaf)
{
    struct range_page *page =
        state_alloc(shard, feeder, sizeof *page + feeder->dimension_count * sizeof *page->dimensions, 0);
    if (page) {
        page->parent = NULL;
        page->count = 0;
        page->is_leaf = is_leaf;
    }
    return page;
}

static void write_slot(const struct node *feeder, struct range_page *page, unsigned slot,
                       const struct range_summary *summary)
{
    page->oldest[slot] = summary->oldest;
    for (unsigned i = 0; i < feeder->dimension_count; i++) {
        page->dimensions[i].low[slot] = summary->dimensions[i].low;
        page->dimensions[i].high[slot] = summary->dimensions[i].high;
    }
}

static void widen_slot(const struct node *feeder, struct range_page *page, unsigned slot,
                       const struct range_summary *summary)
{
    page->oldest[slot] = LESSER(page->oldest[slot], summary->oldest);
    for (unsigned i = 0; i < feeder->dimension_count; i++) {
        struct spans *spans = &page->dimensions[i];
        spans->low[slot] = LESSER(spans->low[slot], summary->dimensions[i].low);
        spans->high[slot] = GREATER(spans->high[slot], summary->dimensions[i].high);
    }
}

static struct range_summary summarize(const struct node *feeder, const struct range_page *page)
{
    struct range_summary summary = {UINT64_MAX};
    for (unsigned slot = 0; slot < page->count; slot++)
        summary.oldest = LESSER(summary.oldest, page->oldest[slot]);
    for (unsigned i = 0; i < feeder->dimension_count; i++) {
        struct span span = SPAN_NONE;
        for (unsigned slot = 0; slot < page->count; slot++) {
            span.low = LESSER(span.low, page->dimensions[i].low[slot]);
            span.high = GREATER(span.high, page->dimensions[i].high[slot]);
        }
        summary.dimensions[i] = span;
    }
    return summary;
}

static void move_slots(const struct node *feeder, struct range_page *to, unsigned to_slot,
                       const struct range_page *from, unsigned from_slot)
{
    size_t count = from->count - from_slot;
    if (!count)
        return;
    memmove(to->children + to_slot, from->children + from_slot, count * sizeof *to->children);
    memmove(to->oldest + to_slot, from->oldest + from_slot, count * sizeof *to->oldest);
    for (unsigned i = 0; i < feeder->dimension_count; i++) {
        memmove(to->dimensions[i].low + to_slot, from->dimensions[i].low + from_slot, count * sizeof(double));
        memmove(to->dimensions[i].high + to_slot, from->dimensions[i].high + from_slot, count * sizeof(double));
    }
}

static void adopt(struct range_page *page, unsigned slot)
{
    if (page->is_leaf)
        ((struct token *)page->children[slot])->leaf = page;
    else
        ((struct range_page *)page->children[slot])->parent = page;
}

static void insert_slot(const struct node *feeder, struct range_page *page, unsigned slot, void *child,
                        const struct range_summary *summary)
{
    move_slots(feeder, page, slot + 1, page, slot);
    page->count++;
    page->children[slot] = child;
    write_slot(feeder, page, slot, summary);
    adopt(page, slot);
}

static double key_at(const struct node *feeder, const struct range_page *page, unsigned slot)
{
    return feeder->dimension_count ? page->dimensions[0].low[slot] : 0;
}

/* Equal keys stay in the order in which they came. */
static unsigned slots_up_to(const struct node *feeder, const struct range_page *page, double key)
{
    unsigned count = 0;
    for (unsigned slot = 0; slot < page->count; slot++)
        count += key_at(feeder, page, slot) <= key;
    return count;
}

static unsigned child_for(const struct node *feeder, const struct range_page *page, double key)
{
    unsigned before = slots_up_to(feeder, page, key);
    return before ? before - 1 : 0;
}

/* A run of equal keys grows at its end, so a leaf that is cut there stays full. */
static unsigned choose_cut(const struct node *feeder, const struct range_page *page, double key)
{
    unsigned before = slots_up_to(feeder, page, key);
    bool extends_run = page->is_leaf && before > SPAN_SLOTS / 2 && key_at(feeder, page, before - 1) == key;
    return extends_run ? LESSER(before, SPAN_SLOTS - 1) : (SPAN_SLOTS + 1) / 2;
}

static bool split_child(struct shard *shard, const struct node *feeder, struct range_page *parent, unsigned slot,
                        double key)
{
    struct range_page *left = parent->children[slot], *right = page_create(shard, feeder, left->is_leaf);
    if (!right)
        return false;
    unsigned cut = choose_cut(feeder, left, key);
    move_slots(feeder, right, 0, left, cut);
    right->count = left->count - cut;
    left->count = cut;
    for (unsigned i = 0; i < right->count; i++)
        adopt(right, i);
    struct range_summary of_left = summarize(feeder, left), of_right = summarize(feeder, right);
    write_slot(feeder, parent, slot, &of_left);
    insert_slot(feeder, parent, slot + 1, right, &of_right);
    return true;
}

static bool make_room_at_root(struct shard *shard, const struct node *feeder, struct range_page **root)
{
    if (*root && (*root)->count < SPAN_SLOTS)
        return true;
    struct range_page *above = page_create(shard, feeder, !*root);
    if (!above)
        return false;
    if (*root) {
        struct range_summary summary = summarize(feeder, *root);
        insert_slot(feeder, above, 0, *root, &summary);
    }
    *root = above;
    return true;
}

/* Full pages are split on the way down, so a failure leaves a sound tree, with some spans wider than they need be. */
bool range_index_add(struct shard *shard, const struct node *feeder, struct range_page **root, struct token *token,
                     const struct range_summary *summary)
{
    if (!make_room_at_root(shard, feeder, root))
        return false;
    double key = feeder->dimension_count ? summary->dimensions[0].low : 0;
    struct range_page *page = *root;
    while (!page->is_leaf) {
        unsigned slot = child_for(feeder, page, key);
        if (((struct range_page *)page->children[slot])->count == SPAN_SLOTS) {
            if (!split_child(shard, feeder, page, slot, key))
                return false;
            slot = child_for(feeder, page, key);
        }
        widen_slot(feeder, page, slot, summary);
        page = page->children[slot];
    }
    insert_slot(feeder, page, slots_up_to(feeder, page, key), token, summary);
    return true;
}

static unsigned slot_of(const struct range_page *page, const void *child)
{
    unsigned slot = 0;
    while (page->children[slot] != child)
        slot++;
    return slot;
}

static void remove_slot(const struct node *feeder, struct range_page *page, unsigned slot)
{
    move_slots(feeder, page, slot, page, slot + 1);
    page->count--;
}

double range_index_remove(struct shard *shard, const struct node *feeder, struct range_page **root,
                          const struct token *token)
{
    struct range_page *page = token->leaf;
    unsigned slot = slot_of(page, token);
    double key = key_at(feeder, page, slot);
    remove_slot(feeder, page, slot);
    for (struct range_page *parent; (parent = page->parent); page = parent) {
        slot = slot_of(parent, page);
        if (page->count) {
            struct range_summary summary = summarize(feeder, page);
            write_slot(feeder, parent, slot, &summary);
        } else {
            remove_slot(feeder, parent, slot);
            state_free(shard, feeder, page, 0);
        }
    }
    while (page && page->count <= !page->is_leaf) {
        struct range_page *only = page->count ? page->children[0] : NULL;
        state_free(shard, feeder, page, 0);
        if (only)
            only->parent = NULL;
        *root = page = only;
    }
    return key;
}
