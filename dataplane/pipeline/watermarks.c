#include "dataplane/pipeline/watermarks.h"

#include "base/events/message_format.h"
#include "base/events/row_plan.h"

/* Times this close to the wall clock are taken to be live, and so to go on passing when no event says so. */
#define NEAR_WALL (60 * SECOND)
/* A source whose clock is stuck or slow holds up live events for between one and two of these. */
#define PERIOD (60 * SECOND)
#define ALLOWANCE_MEMORY (600 * SECOND)
#define PLAIN_MEMORY (3600 * SECOND)

static nanos difference(nanos later, nanos earlier)
{
    nanos length;
    if (__builtin_sub_overflow(later, earlier, &length))
        return later > earlier ? NANOS_MAX : NANOS_MIN;
    return length;
}

bool watermarks_init(struct watermarks *marks, const struct watermark_settings *settings, nanos lateness,
                     struct error *error)
{
    *marks = (struct watermarks){settings, lateness, .changes_at = NANOS_MIN};
#define X(name) marks->name = NANOS_MIN;
    WATERMARK_TIMES(X)
#undef X
    marks->unobserved = marks->allowance = 0;
    return !settings->by_source || source_table_init(&marks->table, error);
}

void watermarks_destroy(struct watermarks *marks)
{
    source_table_destroy(&marks->table);
}

static nanos observed(const struct watermarks *marks, nanos arrived)
{
    nanos now = difference(GREATER(arrived, marks->delayed_until), marks->unobserved);
    return GREATER(now, marks->now);
}

static bool is_live(const struct watermarks *marks)
{
    return marks->skew >= -NEAR_WALL && marks->skew <= NEAR_WALL;
}

static bool is_silent_at(const struct watermarks *marks, nanos now)
{
    return marks->settings->idle && now >= nanos_add(marks->heard, marks->settings->idle);
}

bool watermarks_all_silent(const struct watermarks *marks)
{
    return is_silent_at(marks, marks->now);
}

void watermarks_begin_burst(struct watermarks *marks, nanos arrived)
{
    marks->arrived = GREATER(marks->arrived, arrived);
    marks->now = observed(marks, arrived);
    if (UNLIKELY(marks->heard == NANOS_MIN && marks->newest != NANOS_MIN))
        marks->heard = marks->now; /* a state of format 1 does not say */
    if (marks->now >= nanos_add(marks->sampled_at, GREATER(PERIOD, marks->settings->idle))) {
        marks->floor = is_live(marks) ? marks->sample : NANOS_MIN;
        marks->sample = marks->newest;
        marks->sampled_at = marks->now;
    }
    if (marks->now >= nanos_add(marks->allowance_seen, ALLOWANCE_MEMORY))
        marks->allowance = 0;
}

void watermarks_note_time(struct watermarks *marks, nanos time)
{
    marks->newest = GREATER(marks->newest, time);
    marks->skew = difference(marks->newest, marks->arrived);
    marks->heard = marks->now;
}

static const struct value *source_name(const struct watermarks *marks, const struct event *event)
{
    const char *path = marks->settings->source_path;
    if (LIKELY(!path[0]) || !event)
        return NULL;
    const struct value *name = event->plan ? &event->row[event->plan->source_slot] : event_find(event, text_of(path));
    return name && (name->kind == VALUE_STRING || value_is_number(name)) ? name : NULL;
}

/* An event that its source's watermark did not foretell shows how far behind the next such event may come. */
static void learn_allowance(struct watermarks *marks, nanos time)
{
    nanos behind = difference(marks->newest, time);
    if (behind <= marks->allowance / 2 || behind > SOURCE_SPREAD + SECOND)
        return;
    marks->allowance = GREATER(marks->allowance, behind + behind / 4);
    marks->allowance_seen = marks->now;
}

void watermarks_note_event(struct watermarks *marks, const struct datagram *datagram, const struct event *event,
                           nanos time, nanos clock)
{
    if (UNLIKELY(watermarks_all_silent(marks)))
        marks->warm_until = nanos_add(marks->now, marks->settings->idle);
    struct tracked_source *source = source_table_find(&marks->table, datagram, source_name(marks, event));
    if (UNLIKELY(!source || !source->holds || time < source->facts.latest))
        learn_allowance(marks, time);
    watermarks_note_time(marks, time);
    if (UNLIKELY(!source))
        return;
    source->facts.latest = GREATER(source->facts.latest, time);
    source->facts.heard = marks->now;
    source->facts.events++;
    source->facts.late += time < clock;
    if (UNLIKELY(!source->holds))
        source_table_hold(&marks->table, source);
}

bool watermarks_note_run(struct watermarks *marks, const struct datagram *datagrams, size_t datagram_count,
                         size_t count, nanos first, nanos last, nanos clock)
{
    if (marks->table.holding != 1 || marks->settings->source_path[0] || marks->allowance ||
        marks->now < marks->warm_until || watermarks_all_silent(marks) || first < GREATER(marks->newest, clock) ||
        !source_sent_all(datagrams, datagram_count))
        return false;
    struct tracked_source *source = source_table_find(&marks->table, datagrams, NULL);
    if (!source || !source->holds)
        return false;
    watermarks_note_event(marks, datagrams, NULL, last, clock);
    source->facts.events += count - 1;
    watermarks_read(marks, clock); /* for `changes_at` */
    return true;
}

/* It trails the wall clock as far as a source that comes back may, and waits for them after a delay. */
static nanos run_on(const struct watermarks *marks, nanos arrived)
{
    nanos idle = marks->settings->idle;
    if (!is_live(marks) || arrived < nanos_add(marks->delayed_until, idle))
        return marks->newest;
    return GREATER(marks->newest, nanos_add(nanos_add(arrived, marks->skew), -GREATER(idle, marks->lateness)));
}

static const struct tracked_source *find_slowest(struct watermarks *marks, nanos clock)
{
    nanos idle = marks->settings->idle;
    return source_table_slowest(&marks->table, idle ? nanos_add(marks->now, -idle) : NANOS_MIN,
                                nanos_add(clock, -SOURCE_SPREAD));
}

nanos watermarks_read(struct watermarks *marks, nanos clock)
{
    nanos idle = marks->settings->idle ? marks->settings->idle : NANOS_MAX;
    if (UNLIKELY(watermarks_all_silent(marks))) {
        marks->changes_at = NANOS_MAX;
        return run_on(marks, marks->arrived);
    }
    marks->changes_at = nanos_add(marks->heard, idle);
    if (!marks->settings->by_source)
        return nanos_add(marks->newest, -marks->lateness);
    if (UNLIKELY(marks->now < marks->warm_until)) {
        marks->changes_at = marks->warm_until;
        return NANOS_MIN;
    }
    nanos mark = nanos_add(marks->newest, -marks->allowance);
    const struct tracked_source *slowest = find_slowest(marks, clock);
    if (slowest) {
        mark = LESSER(mark, slowest->facts.latest);
        marks->changes_at = nanos_add(slowest->facts.heard, idle);
    }
    return GREATER(mark, marks->floor);
}

bool watermarks_want_tick(const struct watermarks *marks, nanos arrived, bool holding, nanos due)
{
    nanos now = observed(marks, arrived);
    if (!marks->settings->idle || marks->heard == NANOS_MIN)
        return false;
    return (holding && now >= marks->changes_at) || (is_silent_at(marks, now) && run_on(marks, arrived) > due);
}

/* All others send again what was not taken, so only plain datagrams and what comes over TCP are ever lost, unless a
 * source says so. */
static bool may_lose(const struct watermarks *marks)
{
    return marks->plain_heard != NANOS_MIN && marks->now < nanos_add(marks->plain_heard, PLAIN_MEMORY);
}

bool watermarks_take_outage(struct watermarks *marks, const struct outage *by_wall, nanos clock,
                            struct outage *by_events)
{
    nanos start = by_wall->kind == OUTAGE_DOWN ? GREATER(by_wall->start, marks->arrived) : by_wall->start;
    if (by_wall->kind & OUTAGE_DELAY && by_wall->end > GREATER(start, marks->delayed_until)) {
        marks->unobserved += difference(by_wall->end, GREATER(start, marks->delayed_until));
        marks->delayed_until = by_wall->end;
    }
    if (!(by_wall->kind & OUTAGE_LOSS))
        return false;
    marks->losing_until = GREATER(marks->losing_until, by_wall->end);
    if (!is_live(marks) || !may_lose(marks))
        return false;
    const struct tracked_source *slowest = marks->settings->by_source ? find_slowest(marks, clock) : NULL;
    nanos spread = slowest ? LESSER(difference(marks->newest, slowest->facts.latest), SOURCE_SPREAD) : 0;
    *by_events =
        (struct outage){nanos_add(start, marks->skew - spread), nanos_add(by_wall->end, marks->skew), by_wall->kind};
    return true;
}

bool watermarks_take_announcement(struct watermarks *marks, const struct outage *by_wall, nanos clock,
                                  struct outage *by_events)
{
    if (by_wall->kind != OUTAGE_LOSS)
        marks->floor = marks->sample = NANOS_MIN;
    else
        marks->plain_heard = observed(marks, by_wall->end);
    bool concerns_shards = watermarks_take_outage(marks, by_wall, clock, by_events);
    /* Observed time stands still until the delay is over. */
    if (by_wall->kind == OUTAGE_DELAY)
        marks->warm_until = GREATER(marks->warm_until, observed(marks, by_wall->start) + 1);
    return concerns_shards;
}

bool watermarks_find_loss(struct watermarks *marks, const struct datagram *datagrams, size_t count, nanos clock,
                          nanos latest, struct outage *loss)
{
    for (size_t i = 0; i < count && marks->plain_heard != marks->now; i++)
        if (!datagrams[i].identity &&
            (datagrams[i].publisher ? datagrams[i].origin.port != 0 : origin_is_udp(datagrams[i].origin)))
            marks->plain_heard = marks->now;
    if (LIKELY(marks->losing_until == NANOS_MIN))
        return false;
    /* Live times were marked by the wall clock already; a backfill's lost events can only be told from its others. */
    bool marked = is_live(marks);
    if (marks->arrived >= marks->losing_until)
        marks->losing_until = NANOS_MIN;
    *loss = (struct outage){clock, GREATER(latest, marks->newest), OUTAGE_LOSS};
    return !marked && may_lose(marks);
}

bool watermarks_read_source(const struct watermarks *marks, size_t place, struct source_facts *facts)
{
    if (!marks->table.sources || !source_table_read(&marks->table, place, facts))
        return false;
    facts->heard = nanos_add(facts->heard, marks->unobserved);
    return true;
}

/* ---- Saving: the times, and then the sources that hold the clock ---- */

void watermarks_save_times(const struct watermarks *marks, struct buffer *out)
{
#define X(name) bytes_put_u64(out, (uint64_t)marks->name);
    WATERMARK_TIMES(X)
#undef X
}

void watermarks_save_source(const struct tracked_source *source, struct buffer *out)
{
    const struct source_facts *facts = &source->facts;
    const uint64_t numbers[] = {source->key,   facts->kind, (uint64_t)facts->latest, (uint64_t)facts->heard,
                                facts->events, facts->late};
    for (size_t n = 0; n < COUNT_OF(numbers); n++)
        bytes_put_u64(out, numbers[n]);
    bytes_put_text64(out, text_of(facts->name));
}

void watermarks_save(const struct watermarks *marks, struct buffer *out)
{
    watermarks_save_times(marks, out);
    for (size_t place = 0; marks->table.holding && place < SOURCE_TABLE_SIZE; place++)
        if (marks->table.sources[place].holds)
            watermarks_save_source(&marks->table.sources[place], out);
}

static void restore_source(struct watermarks *marks, struct byte_reader *in)
{
    uint64_t key = bytes_get_u64(in), kind = bytes_get_u64(in);
    struct source_facts facts = {(enum source_kind)kind, .latest = (nanos)bytes_get_u64(in)};
    facts.heard = (nanos)bytes_get_u64(in);
    facts.events = bytes_get_u64(in);
    facts.late = bytes_get_u64(in);
    struct text name = bytes_get_text64(in);
    in->failed |= !key || kind >= SOURCE_KIND_COUNT || name.length >= sizeof facts.name;
    struct tracked_source *source =
        in->failed || !marks->table.sources ? NULL : source_table_restore(&marks->table, key);
    if (!source)
        return;
    memcpy(facts.name, name.data, name.length);
    source->facts = facts;
    source_table_hold(&marks->table, source);
}

void watermarks_restore(struct watermarks *marks, struct byte_reader *in)
{
#define X(name) marks->name = (nanos)bytes_get_u64(in);
    WATERMARK_TIMES(X)
#undef X
    while (in->rest.length && !in->failed)
        restore_source(marks, in);
}
