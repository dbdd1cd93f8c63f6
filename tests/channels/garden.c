#include "tests/channels/garden.h"

#include "codec/decode.h"
#include "ctl/channels/interest.h"
#include "rdl/rdl.h"
#include "tests/e2e/cleanup.h"

struct garden *garden_create(const struct policy *policy, size_t limit)
{
    struct garden *garden = cleanup_keep(calloc(1, sizeof *garden));
    tree_init(&garden->tree, limit, IDLE, SECOND);
    garden->policy = policy;
    garden->state = policy ? policy->create(&(struct policy_settings){500}) : NULL;
    return garden;
}

void garden_set_rules(struct garden *garden, const char *rdl)
{
    struct rdl_unit *unit = rdl_compile(text_of(rdl), &(struct rdl_options){0});
    cr_assert(!unit->diagnostic_count, "%s", unit->diagnostics[0].message);
    if (garden->policy->unsubscribed_all)
        garden->policy->unsubscribed_all(garden->state);
    struct path interest;
    for (size_t i = 0; i < unit->rule_count; i++)
        for (unsigned variable = 0; variable < unit->rules[i].program->variable_count; variable++)
            if (interest_of(unit->rules[i].program, variable, &interest))
                garden->policy->subscribed(garden->state, &interest);
    catalog_free(garden->catalog);
    garden->catalog = unit->catalog;
    unit->catalog = NULL;
    rdl_unit_free(unit);
}

void garden_publish(struct garden *garden, const char *message, double weight)
{
    static struct arena arena;
    struct error error;
    struct event event;
    cr_assert(arena.base || arena_init(&arena, DECODE_ARENA_BYTES, &error));
    arena_rewind(&arena, 0);
    struct decoder decoder = {.catalog = garden->catalog, .arena = &arena};
    decoder_start(&decoder, text_of(message));
    if (decoder_next(&decoder, &event, &error) != DECODE_EVENT)
        cr_assert_fail("%s", error.message);
    if (garden->policy)
        garden->policy->published(garden->state, &garden->tree, garden->catalog, &event, weight);
    tree_count_event(&garden->tree, &event, weight);
}

void garden_wait(struct garden *garden, nanos time)
{
    for (nanos end = garden->tree.now + time; garden->tree.now < end;) {
        tree_advance(&garden->tree, garden->tree.now + SECOND / 2);
        if (garden->policy)
            garden->policy->review(garden->state, &garden->tree);
        tree_prune(&garden->tree);
    }
}

struct channel *garden_add(struct garden *garden, const char *text)
{
    struct path path;
    struct error error;
    cr_assert(path_parse(text_of(text), NULL, &path, &error), "%s", error.message);
    return tree_add(&garden->tree, &path, false, &error);
}

const char *garden_leaves(const struct garden *garden)
{
    const char *list = "";
    for (const struct channel *channel = &garden->tree.top; (channel = channel_next(channel));)
        if (!channel->children.count)
            list = e2e_format("%s%s%s", list, *list ? " " : "", channel->path);
    return list;
}
