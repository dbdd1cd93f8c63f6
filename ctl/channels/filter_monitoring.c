/* Makes channels of the tests that rules share. Under each channel, the test that most of its rules make becomes a
 * child and takes those rules with it; then the same is done with the rules that are left. */
#include "ctl/channels/policy.h"

#define RULES_TO_CREATE 3
#define RULES_TO_KEEP 2
#define MOST_CHILDREN 32
#define MOST_TESTS_DEEP 4
/* A channel that exists counts for this much more than a rival. */
#define INCUMBENCY 1.25

/* A different step, once for all the rules that have it. */
struct test {
    struct step step;
    size_t position; /* the earliest that it has in any rule */
    size_t users;    /* among the rules in hand */
};

struct demand {
    struct test *tests[1 + PATH_MAX_STEPS]; /* the type first */
    size_t count;
};

/* A channel that is wanted. The plan has each before its children. */
struct wish {
    const struct test *test;
    size_t length, rules;
};

struct monitor {
    struct table tests;
    VECTOR(struct demand) demands;
    VECTOR(struct wish) plan;
    bool planned;
};

static void *create(UNUSED const struct policy_settings *settings)
{
    return calloc(1, sizeof(struct monitor));
}

static void unsubscribed_all(void *state)
{
    struct monitor *monitor = state;
    struct test *test;
    TABLE_EACH (test, &monitor->tests)
        free(test);
    table_free(&monitor->tests);
    free(monitor->demands.items);
    free(monitor->plan.items);
    *monitor = (struct monitor){0};
}

static void destroy(void *state)
{
    unsubscribed_all(state);
    free(state);
}

static bool has_step(const void *test, const void *step)
{
    return step_compare(&((const struct test *)test)->step, step) == 0;
}

static struct test *intern(struct monitor *monitor, const struct step *step, size_t position)
{
    struct test *test = table_find(&monitor->tests, step_hash(step), has_step, step);
    if (test) {
        test->position = LESSER(test->position, position);
        return test;
    }
    test = malloc(sizeof *test);
    if (!test || !table_add(&monitor->tests, step_hash(step), test)) {
        free(test);
        return NULL;
    }
    *test = (struct test){*step, position};
    return test;
}

static void subscribed(void *state, const struct path *interest)
{
    struct monitor *monitor = state;
    struct demand demand = {.count = interest->count};
    for (size_t i = 0; i < interest->count; i++)
        if (!(demand.tests[i] = intern(monitor, &interest->steps[i], i)))
            return;
    UNUSED bool added = VECTOR_ADD(&monitor->demands, demand);
}

/* Rules that have come down to one place in the tree. Each has only the tests that it has not yet passed. */
struct group {
    struct demand *demands;
    size_t count;
    size_t length;                 /* of the path so far */
    const struct channel *channel; /* NULL when it does not exist yet */
};

/* Under the top only the types count. */
static size_t tests_on_offer(const struct group *group, const struct demand *demand)
{
    return group->length ? demand->count : 1;
}

static void count_users(const struct group *group, int change)
{
    for (const struct demand *demand = group->demands; demand < group->demands + group->count; demand++)
        for (size_t i = 0; i < tests_on_offer(group, demand); i++)
            demand->tests[i]->users += (size_t)change;
}

static double strength(const struct group *group, const struct test *test)
{
    if (!group->length)
        return (double)test->users;
    if (test->users < RULES_TO_KEEP)
        return 0;
    if (group->channel && channel_child(group->channel, &test->step))
        return (double)test->users * INCUMBENCY;
    return test->users >= RULES_TO_CREATE ? (double)test->users : 0;
}

static bool wins_tie(const struct test *test, const struct test *rival)
{
    return test->position != rival->position ? test->position < rival->position
                                             : step_compare(&test->step, &rival->step) < 0;
}

static const struct test *most_shared(const struct group *group)
{
    const struct test *best = NULL;
    double best_strength = 0;
    count_users(group, 1);
    for (const struct demand *demand = group->demands; demand < group->demands + group->count; demand++) {
        for (size_t i = 0; i < tests_on_offer(group, demand); i++) {
            const struct test *test = demand->tests[i];
            double own = test == best ? 0 : strength(group, test);
            if (own > best_strength || (best && own == best_strength && wins_tie(test, best))) {
                best = test;
                best_strength = own;
            }
        }
    }
    count_users(group, -1);
    return best;
}

/* Takes the rules that make the test out of the group. */
static struct group split_off(struct group *group, const struct test *test)
{
    struct group part = {group->demands, 0, group->length + 1,
                         group->channel ? channel_child(group->channel, &test->step) : NULL};
    for (size_t i = 0; i < group->count; i++) {
        struct demand demand = group->demands[i];
        size_t place = 0;
        while (place < demand.count && demand.tests[place] != test)
            place++;
        if (place == demand.count)
            continue;
        demand.tests[place] = demand.tests[--demand.count];
        group->demands[i] = group->demands[part.count];
        group->demands[part.count++] = demand;
    }
    group->demands += part.count;
    group->count -= part.count;
    return part;
}

static void plan(struct monitor *monitor, struct group group)
{
    const struct test *test;
    for (size_t made = 0; (made < MOST_CHILDREN || !group.length) && (test = most_shared(&group)); made++) {
        struct group part = split_off(&group, test);
        if (VECTOR_ADD(&monitor->plan, (struct wish){test, part.length, part.count}) && part.length <= MOST_TESTS_DEEP)
            plan(monitor, part);
    }
}

static void review(void *state, struct channel_tree *tree)
{
    struct monitor *monitor = state;
    if (!monitor->planned && monitor->demands.count)
        plan(monitor, (struct group){monitor->demands.items, monitor->demands.count, 0, &tree->top});
    monitor->planned = true;
    /* Level by level, so that a full tree lacks its deepest channels. */
    for (size_t deepest = 1; deepest <= MOST_TESTS_DEEP + 1; deepest++) {
        struct channel *above[MOST_TESTS_DEEP + 2] = {&tree->top};
        for (size_t i = 0; i < monitor->plan.count; i++) {
            const struct wish *wish = &monitor->plan.items[i];
            if (wish->length > deepest)
                continue;
            struct channel *parent = above[wish->length - 1];
            struct phrase reason = phrase_of("%zu %s", wish->rules,
                                             wish->length > 1   ? "rules share this test"
                                             : wish->rules == 1 ? "rule asks for this type"
                                                                : "rules ask for this type");
            struct claim claim = {filter_monitoring.name, reason.string, wish->length == deepest};
            above[wish->length] = parent ? tree_claim(tree, parent, &wish->test->step, &claim) : NULL;
        }
    }
}

const struct policy filter_monitoring = {
    "filters", create, destroy, .unsubscribed_all = unsubscribed_all, .subscribed = subscribed, .review = review};
