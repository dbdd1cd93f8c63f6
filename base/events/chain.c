#include "base/events/chain.h"

#include "base/hash.h"

#include <stdlib.h>

#define RULES_NAMED 4

static struct text declared_name(const struct catalog *catalog, struct text type)
{
    const struct declaration *declaration = catalog_find(catalog, type);
    return declaration ? declaration->source.name : type;
}

bool type_takes(const struct catalog *catalog, struct text read, struct text sent)
{
    const struct declaration *ancestor = catalog_find(catalog, read), *type = catalog_find(catalog, sent);
    return ancestor && type ? declaration_is_a(type, ancestor) : text_equal(read, sent);
}

static bool is_of_type(const void *feed, const void *type)
{
    return text_equal(((const struct chain_feed *)feed)->type, *(const struct text *)type);
}

const struct chain_feed *chain_feed_of(const struct chain_graph *chain, struct text type)
{
    type = declared_name(chain->catalog, type);
    return table_find(&chain->feeds, hash_text(type), is_of_type, &type);
}

/* The deepest of the feeds that a link reads, or NULL. */
static const struct chain_feed *deepest_feed(const struct chain_graph *chain, const struct chain_link *link)
{
    const struct chain_feed *deepest = NULL;
    for (unsigned i = 0; i < link->read_count; i++) {
        const struct chain_feed *feed = chain_feed_of(chain, link->reads[i]);
        if (feed && (!deepest || feed->depth > deepest->depth))
            deepest = feed;
    }
    return deepest;
}

/* As far as the feeds are known so far. */
static struct chain_feed output_of(const struct chain_graph *chain, const struct chain_link *link)
{
    struct chain_feed output = {.depth = 1, .reach = link->span, .deepest = link};
    for (unsigned i = 0; i < link->read_count; i++) {
        const struct chain_feed *feed = chain_feed_of(chain, link->reads[i]);
        if (!(link->unlisted >> i & 1))
            output.events = LESSER(output.events + (feed ? feed->events : 1), CHAIN_MAX_EVENTS + 1);
        if (!feed)
            continue;
        output.depth = GREATER(output.depth, feed->depth + 1);
        output.reach = GREATER(output.reach, nanos_add(feed->reach, link->span));
    }
    return output;
}

/* False when out of memory. */
static bool raise_feed(struct chain_graph *chain, struct text type, const struct chain_feed *output, bool *raised)
{
    struct chain_feed *feed = (struct chain_feed *)chain_feed_of(chain, type);
    if (!feed) {
        feed = calloc(1, sizeof *feed);
        if (!feed || !table_add(&chain->feeds, hash_text(type), feed)) {
            free(feed);
            return false;
        }
        feed->type = type;
    }
    *raised |= output->depth > feed->depth || output->events > feed->events || output->reach > feed->reach;
    if (output->depth > feed->depth)
        feed->deepest = output->deepest;
    feed->depth = GREATER(feed->depth, output->depth);
    feed->events = GREATER(feed->events, output->events);
    feed->reach = GREATER(feed->reach, output->reach);
    return true;
}

static bool raise_feeds(struct chain_graph *chain, struct text type, const struct chain_feed *output, bool *raised)
{
    const struct declaration *declaration = catalog_find(chain->catalog, type);
    if (!declaration)
        return raise_feed(chain, type, output, raised);
    for (; declaration; declaration = declaration->parent)
        if (!raise_feed(chain, declaration->source.name, output, raised))
            return false;
    return true;
}

/* Lists the link and what feeds it, the deepest way. True when that goes round, and then only the cycle is listed. */
static bool trace_culprits(struct chain_graph *chain, const struct chain_link *link)
{
    const struct chain_link **path = chain->culprits;
    while (link && chain->culprit_count < COUNT_OF(chain->culprits)) {
        for (size_t i = 0; i < chain->culprit_count; i++) {
            if (path[i] == link) {
                chain->culprit_count -= i;
                memmove(path, path + i, chain->culprit_count * sizeof *path);
                return true;
            }
        }
        path[chain->culprit_count++] = link;
        const struct chain_feed *feed = deepest_feed(chain, link);
        link = feed ? feed->deepest : NULL;
    }
    return false;
}

static bool report_depth(struct chain_graph *chain, const struct chain_link *link, struct error *error)
{
    bool is_cycle = trace_culprits(chain, link);
    const struct chain_link *const *path = chain->culprits, *first = path[chain->culprit_count - 1];
    if (!is_cycle)
        return error_set(error,
                         "rule '%.*s' ends a chain of more than %d rules that emit, from '%.*s' on; merge some of them",
                         BRIEFLY(link->name), CHAIN_MAX_DEPTH, BRIEFLY(first->name));
    if (chain->culprit_count == 1)
        return error_set(error, "rule '%.*s' reads the %.*s events that it emits, which is a cycle; emit another type",
                         BRIEFLY(first->name), BRIEFLY(first->emits));
    char room[320];
    struct buffer steps = buffer_fixed(room, sizeof room);
    for (size_t named = 0; named < LESSER(chain->culprit_count, RULES_NAMED); named++) {
        const struct chain_link *step = path[chain->culprit_count - 1 - named];
        buffer_printf(&steps, "'%.*s', which emits %.*s for ", (int)LESSER(step->name.length, 32), step->name.data,
                      (int)LESSER(step->emits.length, 32), step->emits.data);
    }
    return error_set(error, "there is a cycle through %.*s%s'%.*s'; have one of these rules emit another type",
                     TEXT_ARGS(buffer_text(&steps)), chain->culprit_count > RULES_NAMED ? "others that feed " : "",
                     BRIEFLY(first->name));
}

/* Each round settles one more depth at least, so there are few. A cycle shows as a depth that never settles. */
bool chain_solve(struct chain_graph *chain, struct chain_link *const *links, size_t count, struct error *error)
{
    const struct chain_link *too_wide = NULL;
    for (bool raised = true; raised;) {
        raised = false;
        for (size_t i = 0; i < count; i++) {
            struct chain_feed output = output_of(chain, links[i]);
            if (output.depth > CHAIN_MAX_DEPTH)
                return report_depth(chain, links[i], error);
            if (!raise_feeds(chain, links[i]->emits, &output, &raised))
                return error_no_memory(error);
            if (output.events > CHAIN_MAX_EVENTS && !too_wide)
                too_wide = links[i];
            links[i]->depth = output.depth;
            chain->depth = GREATER(chain->depth, output.depth);
        }
    }
    if (!too_wide)
        return true;
    trace_culprits(chain, too_wide);
    return error_set(error,
                     "an event that rule '%.*s' emits could stand for more than %d input events; give it or the rules "
                     "that feed it fewer variables",
                     BRIEFLY(too_wide->name), CHAIN_MAX_EVENTS);
}

void chain_free(struct chain_graph *chain)
{
    struct chain_feed *feed;
    TABLE_EACH (feed, &chain->feeds)
        free(feed);
    table_free(&chain->feeds);
}

static void keep(struct text *text, char **room)
{
    if (text->length)
        text->data = memcpy(*room, text->data, text->length);
    *room += text->length;
}

struct chain_link *chain_link_copy(const struct chain_link *link)
{
    size_t size = sizeof *link + link->name.length + link->emits.length;
    for (unsigned i = 0; i < link->read_count; i++)
        size += link->reads[i].length;
    struct chain_link *copy = malloc(size);
    if (!copy)
        return NULL;
    *copy = *link;
    char *room = (char *)(copy + 1);
    keep(&copy->name, &room);
    keep(&copy->emits, &room);
    for (unsigned i = 0; i < link->read_count; i++)
        keep(&copy->reads[i], &room);
    return copy;
}
