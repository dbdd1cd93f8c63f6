/* Each kind of window, picked out afresh from all the events that entered. */
#include "tests/property/search.h"

struct entries {
    struct search *search;
    const struct match *all;
    size_t count;
};

static const struct sample *event_of(const struct match *entry)
{
    return entry->binding.events[0];
}

/* The window is `members`, of which `last` entered last. */
static struct match *add_window(const struct entries *entries, const struct match *last, struct span members)
{
    struct buffer *matches = &entries->search->matches;
    buffer_add(matches, last, sizeof *last);
    struct match *window = (struct match *)(matches->data + matches->length) - 1;
    window->binding.spans[0] = members;
    return window;
}

static void close_at(struct match *window, nanos deadline)
{
    window->step = (struct step){deadline, true};
    window->trigger = 0;
}

/* The events of its group, up to itself. */
static struct span group_until(const struct entries *entries, const struct match *entry)
{
    struct span span = {world_alloc(entries->search->world, (size_t)(entry - entries->all + 1) * sizeof *span.events)};
    for (const struct match *other = entries->all; other <= entry; other++)
        if (same_group(entries->search->rule, other, entry))
            span.events[span.count++] = event_of(other);
    return span;
}

static struct span last_of(struct span span, size_t count)
{
    return span.count > count ? (struct span){span.events + span.count - count, count} : span;
}

static const struct match *next_in_group(const struct entries *entries, const struct match *entry)
{
    for (const struct match *other = entry + 1; other < entries->all + entries->count; other++)
        if (same_group(entries->search->rule, other, entry))
            return other;
    return NULL;
}

static bool enters(const struct sample *event, nanos start, nanos deadline)
{
    return event->stamp >= start && event->stamp <= deadline && event->time <= deadline;
}

/* The `every D` windows that this event is the last to enter. */
static void add_periods(const struct entries *entries, const struct match *entry, struct span group)
{
    const struct rule *rule = entries->search->rule;
    nanos length = rule->within == NO_DURATION ? rule->period : rule->within, stamp = event_of(entry)->stamp;
    for (nanos start = stamp - stamp % rule->period; enters(event_of(entry), start, start + length - 1);
         start -= rule->period) {
        nanos deadline = start + length - 1;
        const struct match *later = next_in_group(entries, entry);
        while (later && event_of(later)->time <= deadline && !enters(event_of(later), start, deadline))
            later = next_in_group(entries, later);
        if (later && event_of(later)->time <= deadline)
            continue;
        struct span members = {world_alloc(entries->search->world, group.count * sizeof *members.events)};
        for (size_t i = 0; i < group.count; i++)
            if (enters(group.events[i], start, deadline))
                members.events[members.count++] = group.events[i];
        struct match *window = add_window(entries, entry, members);
        window->binding.periodic = true;
        window->binding.window_start = start;
        close_at(window, deadline);
    }
}

/* The session that this event is the last of, if any. */
static void add_session(const struct entries *entries, const struct match *entry, struct span group)
{
    const struct rule *rule = entries->search->rule;
    size_t first = 0;
    nanos deadline = NANOS_MIN;
    for (size_t i = 0; i < group.count; i++) {
        first = group.events[i]->time > deadline ? i : first;
        deadline = group.events[i]->time + rule->period;
        if (rule->within != NO_DURATION)
            deadline = LESSER(deadline, group.events[first]->time + rule->within);
    }
    const struct match *next = next_in_group(entries, entry);
    if (!next || event_of(next)->time > deadline)
        close_at(add_window(entries, entry, last_of(group, group.count - first)), deadline);
}

static struct span no_older_than(struct span span, nanos within)
{
    while (within != NO_DURATION && span.events[span.count - 1]->time - span.events[0]->time > within)
        span = last_of(span, span.count - 1);
    return span;
}

void find_windows(struct search *search)
{
    const struct rule *rule = search->rule;
    struct buffer entered = search->matches;
    struct entries entries = {search, (const struct match *)entered.data, entered.length / sizeof *entries.all};
    search->matches = (struct buffer){0};
    for (size_t i = 0; entries.all && i < entries.count; i++) {
        const struct match *entry = &entries.all[i];
        struct span group = group_until(&entries, entry);
        if (rule->kind == KIND_PERIODIC)
            add_periods(&entries, entry, group);
        else if (rule->kind == KIND_SESSION)
            add_session(&entries, entry, group);
        else if (rule->kind == KIND_AGGREGATE)
            add_window(&entries, entry, no_older_than(group, rule->within));
        else if (rule->kind == KIND_LAST_EVENTS || group.count % rule->length == 0)
            add_window(&entries, entry, last_of(group, rule->length));
    }
    buffer_free(&entered);
}
