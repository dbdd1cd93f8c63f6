#include "ctl/tool/commands/run_clock.h"

#include "base/number.h"
#include "ctl/tool/coverage.h"
#include "ctl/tool/output.h"

#define MAX_LATE_SHOWN 3

bool run_clock_read_options(struct run_clock *clock, const struct arguments *arguments)
{
    const char *kind = arguments->options[OPTION_CLOCK], *path = arguments->options[OPTION_TIME];
    *clock = (struct run_clock){.path = path ? path : "ts", .path_given = path};
    clock->lateness_given = arguments->options[OPTION_LATENESS];
    clock->wall_offset = clock_wall() - clock_monotonic();
    if (kind && strcmp(kind, "arrival") == 0)
        clock->source = TIME_FROM_ARRIVAL;
    else if (kind && strcmp(kind, "event") != 0)
        return option_refuse(arguments, OPTION_CLOCK, "arrival or event");
    clock->event_clock_asked = kind && !clock->source;
    if (clock->source && (path || clock->lateness_given))
        return say_error("--%s is for the event clock, and cannot go with --clock arrival", path ? "time" : "lateness");
    return option_duration(arguments, OPTION_LATENESS, &clock->lateness);
}

struct likely_time {
    char path[256];
    int score;
    bool readable;
};

static bool is_named_like_time(const char *path)
{
    const char *dot = strrchr(path, '.'), *name = dot ? dot + 1 : path;
    return strcasestr(name, "time") || strcasestr(name, "date") == name || strcasestr(name, "_date") ||
           strcasecmp(name, "ts") == 0 || strcasecmp(name, "when") == 0 || text_ends_with(text_of(name), TEXT("_at"));
}

static void consider_attribute(void *context, struct text written, const struct value *value)
{
    static const nanos year_1990 = 631152000 * SECOND, year_2100 = 4102444800 * SECOND;
    struct likely_time *best = context, candidate = {0};
    for (size_t i = 0, length = 0; i < written.length && length + 1 < sizeof candidate.path; i++)
        if (written.data[i] != '`')
            candidate.path[length++] = written.data[i];
    nanos time;
    candidate.readable = timestamp_from_value(value, &time);
    bool plausible = candidate.readable && time > year_1990 && time < year_2100;
    candidate.score = 2 * is_named_like_time(candidate.path) + (plausible ? 1 + 2 * (value->kind == VALUE_STRING) : 0);
    if (candidate.score > best->score)
        *best = candidate;
}

static struct phrase time_advice(const struct event *event)
{
    struct likely_time likely = {0};
    event_each_attribute(event, consider_attribute, &likely);
    if (likely.readable)
        return phrase_of(strchr(likely.path, ' ') ? "give --time '%s'" : "give --time %s", likely.path);
    if (likely.score)
        return phrase_of("write %s in ISO 8601 (2026-01-05T09:30:00Z) and name it with --time", likely.path);
    return phrase_of("name their time attribute with --time PATH");
}

/* Current values and `prev` need no clock, but what they match still depends on the order. */
static void mention_unused_time(const struct event *event, const struct rdl_unit *unit)
{
    struct likely_time likely = {0};
    event_each_attribute(event, consider_attribute, &likely);
    bool order_matters = false;
    for (size_t i = 0; i < unit->rule_count; i++)
        order_matters |= unit->rules[i].program->kind != RULE_FILTER;
    if (likely.readable && is_named_like_time(likely.path) && (order_matters || strcasecmp(likely.path, "ts") == 0))
        say_warning("the first event has no `ts`, so events are matched as they are stored; to go by `%s`, name it "
                    "with --time",
                    likely.path);
}

/* A spreadsheet counts days from 1900. Its numbers for the years 2000 to 2049 may also be the seconds of one day. */
static void mention_serial_date(const struct run_clock *clock, const struct input_record *record,
                                const struct value *time)
{
    if (!record->message.data && value_as_double(time) >= 36526 && value_as_double(time) < 54789)
        say_warning("`%s` is read as seconds since 1970; if it holds a spreadsheet's day numbers, format the column as "
                    "yyyy-mm-dd hh:mm:ss and save it again",
                    clock->path);
}

/* Only counts that start before 1977 ever reach digits that spell a date. */
static enum time_digits digits_shown_by(const struct value *number)
{
    static const nanos year_1977 = 220924800 * SECOND;
    nanos time;
    if (number->kind == VALUE_INT && timestamp_from_compact_date(number->integer, &time))
        return DIGITS_ARE_DATES;
    return timestamp_from_value(number, &time) && time < year_1977 ? DIGITS_ARE_COUNTS : DIGITS_OPEN;
}

static bool refuse_untimed(const struct run_clock *clock, const struct event *event, const struct rdl_unit *unit)
{
    const struct rdl_rule *rule = unit->rules, *end = unit->rules + unit->rule_count;
    while (rule < end && !rule->program->uses_time)
        rule++;
    if (rule == end && !clock->lateness) {
        mention_unused_time(event, unit);
        return true;
    }
    if (rule == end)
        return say_error("--lateness needs events with times, but the first has no `ts`; %s",
                         time_advice(event).string);
    return say_error("rule %.*s depends on time, but the first event has no `ts`; %s, or use --clock arrival to time "
                     "events as they are read",
                     TEXT_ARGS(rule->name), time_advice(event).string);
}

bool run_clock_choose(struct run_clock *clock, const struct feed *feed, const struct rdl_unit *unit,
                      struct pipeline_options *options)
{
    const struct event *event = &feed->record.event;
    const struct value *time = event_find(event, text_of(clock->path));
    if (clock->source == TIME_FROM_ARRIVAL)
        return true;
    if (feed->record.captured && !clock->path_given && !(time && (clock->event_clock_asked || clock->lateness))) {
        clock->source = TIME_FROM_CAPTURE;
        return !clock->lateness ||
               say_error("--lateness cannot reorder by capture time; name an attribute with --time, "
                         "or leave it out to have a file sorted");
    }
    if (!time && !clock->path_given && !clock->event_clock_asked) {
        clock->source = TIME_FROM_ARRIVAL;
        return refuse_untimed(clock, event, unit);
    }
    if (!time)
        say_warning("the first event has no `%s`; if none has, %s", clock->path, time_advice(event).string);
    nanos unused;
    if (time && !timestamp_from_value(time, &unused))
        say_warning("the first event's `%s` is not a time in ISO 8601 or a number since 1970; if none is, name another "
                    "attribute with --time, or ignore times with --clock arrival",
                    clock->path);
    if (time && value_is_number(time)) {
        mention_serial_date(clock, &feed->record, time);
        clock->digits = digits_shown_by(time);
    }
    clock->source = TIME_FROM_ATTRIBUTE;
    options->clock = CLOCK_KIND_EVENT;
    options->time_path = clock->path;
    options->lateness = clock->lateness;
    return true;
}

nanos run_clock_arrival(const struct run_clock *clock)
{
    return clock->wall_offset + clock_monotonic();
}

static bool read_attribute(const struct run_clock *clock, const struct event *event, nanos *time, struct error *error)
{
    const struct value *value = clock->digits ? event_find(event, text_of(clock->path)) : NULL;
    if (!value || value->kind != VALUE_INT)
        return event_read_time(event, text_of(clock->path), time, error);
    bool is_date = timestamp_from_compact_date(value->integer, time);
    if (clock->digits == DIGITS_ARE_DATES)
        return is_date || error_set(error, "'%s' (%" PRId64 ") is no date such as 20260105, as the first event's is",
                                    clock->path, value->integer);
    struct value count = is_date ? number_from_decimal(number_digits(value)) : *value;
    return timestamp_from_value(&count, time) || event_read_time(event, text_of(clock->path), time, error);
}

bool run_clock_time_of(struct run_clock *clock, const struct input_record *record, nanos *time, struct error *error)
{
    if (clock->source == TIME_FROM_ATTRIBUTE)
        return read_attribute(clock, &record->event, time, error);
    if (record->captured)
        clock->captured = record->capture_time;
    *time = clock->source == TIME_FROM_CAPTURE ? clock->captured : run_clock_arrival(clock);
    return true;
}

/* Reading a file twice costs less than sorting it, and needs no disk space. */
bool run_clock_needs_sorting(const struct run_clock *clock, const struct feed *feed)
{
    enum feed_kind kind = feed_kind(feed);
    if (clock->source == TIME_FROM_ARRIVAL || clock->lateness_given || kind == FEED_WITH_PIPE)
        return false;
    if (kind != FEED_OF_NAMED_FILES)
        return true;
    struct feed preview = feed_preview(feed);
    struct run_clock trial = *clock;
    struct error error;
    bool in_order = true;
    for (nanos latest = NANOS_MIN, time; in_order && feed_next(&preview);) {
        if (run_clock_time_of(&trial, &preview.record, &time, &error)) {
            in_order = time >= latest;
            latest = time;
        }
    }
    feed_close(&preview);
    return !in_order;
}

/* Rounds up to two digits or so, for a person to read and to give to --lateness. */
static void write_delay(struct buffer *out, nanos delay)
{
    static const nanos units[] = {86400 * SECOND, 3600 * SECOND, 60 * SECOND, SECOND, MILLISECOND, MICROSECOND};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (delay / 10 >= units[i]) {
            delay = nanos_add(delay, units[i] - 1) / units[i] * units[i];
            break;
        }
    }
    duration_write(out, delay);
}

void run_clock_note_late(struct run_clock *clock, const struct feed *feed, nanos time, nanos clock_time)
{
    nanos delay = GREATER(1, nanos_add(clock_time, -time));
    clock->most_late = GREATER(clock->most_late, delay);
    if (++clock->late > MAX_LATE_SHOWN)
        return;
    struct buffer message = LOCAL_BUFFER(128);
    buffer_add_string(&message, "the event is late: ");
    write_delay(&message, delay);
    buffer_add_string(&message, " older than the clock");
    feed_say(feed, "warning", buffer_string(&message));
}

void run_clock_report(const struct run_clock *clock)
{
    if (!clock->late)
        return;
    SCOPED(buffer) advice = {0};
    if (clock->source == TIME_FROM_ATTRIBUTE) {
        buffer_add_string(&advice, ", or give --lateness ");
        write_delay(&advice, nanos_add(clock->most_late, clock->lateness));
    }
    say_warning("%" PRIu64 " event%s came late, which can change what timed rules match; to have them sorted, read "
                "them from a file with no --lateness%s",
                COUNTED(clock->late), buffer_string(&advice));
}
