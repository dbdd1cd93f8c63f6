/* Lays a frame out as lines of text. */
#include "base/utf8.h"
#include "client/api.h"
#include "ctl/tool/commands/top.h"
#include "ctl/tool/grid.h"
#include "ctl/tool/output.h"

#define BAR_WIDTH 20
#define MAX_DROPS_SHOWN 64
/* What a short terminal keeps for the rules, whatever else there is to show. */
#define LEAST_RULE_ROWS 5

static struct phrase brief(double number)
{
    static const char *const units[] = {"", "k", "M", "G", "T"};
    size_t unit = 0;
    for (; number >= (unit ? 999.5 : 9999.5) && unit + 1 < COUNT_OF(units); unit++)
        number /= 1000;
    int decimals = number >= 99.95 || (!unit && number == (double)(int)number) ? 0 : 1;
    return phrase_of("%.*f%s", decimals, number, units[unit]);
}

static double number_of(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static size_t count_lines(const struct buffer *lines)
{
    size_t count = 0;
    for (size_t i = 0; i < lines->length; i++)
        count += lines->data[i] == '\n';
    return count;
}

static void add_latency(struct buffer *out, const char *label, const json_t *microseconds)
{
    double value = json_number_value(microseconds);
    const char *unit = value >= 999500 ? "s" : value >= 999.5 ? "ms" : "us";
    buffer_printf(out, "   %s %.3g %s", label, value / (value >= 999500 ? 1e6 : value >= 999.5 ? 1e3 : 1), unit);
}

static void draw_heading(struct buffer *out, const json_t *frame)
{
    uint64_t uptime = member_count(frame, "uptime_s");
    buffer_add_string(out, "trawld: ");
    utf8_write_printable(out, member_text(frame, "status"));
    buffer_printf(out,
                  ", up %" PRIu64 ":%02d:%02d, %" PRIu64 " rule%s, %" PRIu64 " subscription%s\nLatency:", uptime / 3600,
                  (int)(uptime / 60 % 60), (int)(uptime % 60), COUNTED(member_count(frame, "rules")),
                  COUNTED(member_count(frame, "subscriptions")));
    const json_t *latency = json_object_get(frame, "latency_us");
    if (json_is_number(json_object_get(latency, "p50"))) {
        add_latency(out, "median", json_object_get(latency, "p50"));
        add_latency(out, "p99", json_object_get(latency, "p99"));
        add_latency(out, "p99.9", json_object_get(latency, "p999"));
    } else {
        buffer_add_string(out, " no matches to time");
    }
    buffer_add_string(out, "\n\n");
}

static void add_rate(struct buffer *out, int width, const char *label, const json_t *rate)
{
    buffer_printf(out, "%-*.*s %7s %7s", width, width, label, brief(number_of(rate, "per_s")).string,
                  brief(number_of(rate, "total")).string);
}

static void draw_rates(struct buffer *out, const json_t *rates)
{
    static const char *const rows[][4] = {
        {"packets", "packets_received", "matches", "notifications"},
        {"events", "events_received", "  stored", "notifications_stored"},
        {"  pre-filtered", "events_prefiltered", "  sent over UDP", "notifications_sent"},
        {"  rejected", "events_rejected", "  sent over HTTP", "notifications_pushed"},
    };
    buffer_printf(out, "%-20s %7s %7s    %-20s %7s %7s\n", "IN", "PER S", "TOTAL", "OUT", "PER S", "TOTAL");
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        add_rate(out, 20, rows[row][0], json_object_get(rates, rows[row][1]));
        buffer_add_string(out, "    ");
        add_rate(out, 20, rows[row][2], json_object_get(rates, rows[row][3]));
        buffer_add_char(out, '\n');
    }
}

static void add_ring(struct buffer *out, const json_t *rings, const char *name, size_t core)
{
    for (size_t i = 0; i < json_array_size(rings); i++) {
        const json_t *ring = json_array_get(rings, i);
        if (member_count(ring, "core") == core && text_equal(member_text(ring, "ring"), text_of(name))) {
            buffer_printf(out, " %6.1f%%", 100 * number_of(ring, "bytes") / number_of(ring, "capacity"));
            return;
        }
    }
    buffer_printf(out, " %7s", "-");
}

/* When they do not all fit, the most loaded are the ones shown. */
static bool is_among_busiest(const json_t *cores, size_t core, size_t most)
{
    double load = number_of(json_array_get(cores, core), "load");
    size_t above = 0;
    for (size_t i = 0; i < json_array_size(cores); i++) {
        double other = number_of(json_array_get(cores, i), "load");
        above += other > load || (other == load && i < core);
    }
    return above < most;
}

static void draw_cores(struct buffer *out, const json_t *cores, const json_t *rings, size_t most)
{
    static const char *const ring_names[] = {"inject", "shard", "output", "log"};
    buffer_printf(out, "\n%-11s %-23s RINGS: %7s %7s %7s %7s\n", "CORE", "LOAD", "INJECT", "SHARD", "OUTPUT", "LOG");
    for (size_t i = 0; i < json_array_size(cores); i++) {
        if (!is_among_busiest(cores, i, most))
            continue;
        const json_t *core = json_array_get(cores, i);
        double load = number_of(core, "load");
        buffer_printf(out, "%-2zu %-8s [%-*.*s] %5.1f%%  ", i,
                      text_equal(member_text(core, "role"), TEXT("lane")) ? "lane" : "helper", BAR_WIDTH,
                      (int)(load * BAR_WIDTH + 0.5), "####################", 100 * load);
        for (size_t ring = 0; ring < COUNT_OF(ring_names); ring++)
            add_ring(out, rings, ring_names[ring], i);
        buffer_add_char(out, '\n');
    }
    if (json_array_size(cores) > most)
        buffer_printf(out, "and %zu less loaded\n", json_array_size(cores) - most);
}

struct drop {
    const char *reason;
    const json_t *rate;
};

static int compare_drops(const void *a, const void *b)
{
    const json_t *first = ((const struct drop *)a)->rate, *second = ((const struct drop *)b)->rate;
    double by_rate = number_of(second, "per_s") - number_of(first, "per_s");
    double order = by_rate != 0 ? by_rate : number_of(second, "total") - number_of(first, "total");
    return (order > 0) - (order < 0);
}

static void draw_drops(struct buffer *out, json_t *rates, size_t most)
{
    struct drop drops[MAX_DROPS_SHOWN];
    size_t count = 0;
    const char *reason;
    json_t *rate;
    json_object_foreach (rates, reason, rate)
        if (count < COUNT_OF(drops))
            drops[count++] = (struct drop){reason, rate};
    if (!count) {
        buffer_add_string(out, "\nDROPS: none\n");
        return;
    }
    qsort(drops, count, sizeof *drops, compare_drops);
    buffer_printf(out, "\n%-28s %7s %7s\n", "DROPS", "PER S", "TOTAL");
    SCOPED(buffer) label = {0};
    for (size_t i = 0; i < LESSER(count, most); i++) {
        buffer_clear(&label);
        utf8_write_printable(&label, text_of(drops[i].reason));
        add_rate(out, 28, buffer_string(&label), drops[i].rate);
        if (i + 1 == most && count > most)
            buffer_printf(out, "    and %zu more reason%s", count - most, count - most == 1 ? "" : "s");
        buffer_add_char(out, '\n');
    }
}

static void draw_rules(struct buffer *out, const json_t *rules)
{
    if (!json_array_size(rules)) {
        buffer_add_string(out, "\nBUSIEST RULES: none has matched in the last 5 seconds\n");
        return;
    }
    buffer_printf(out, "\n%9s  %-14s  %s\n", "MATCHES/S", "KIND", "BUSIEST RULES");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        struct text owner = member_text(rule, "owner");
        buffer_printf(out, "%9s  ", brief(number_of(rule, "matches_per_s")).string);
        size_t start = out->length;
        utf8_write_printable(out, member_text(rule, "kind"));
        buffer_printf(out, "%*s", 16 - (int)LESSER(out->length - start, 14), "");
        utf8_write_printable(out, member_text(rule, "name"));
        buffer_add_string(out, owner.length ? " of " : "");
        utf8_write_printable(out, owner);
        buffer_add_char(out, '\n');
    }
}

static void copy_clipped(struct buffer *out, struct text lines, size_t rows, size_t columns)
{
    for (size_t at = 0, width = 0, length; at < lines.length && rows; at += length) {
        uint32_t code_point = 0;
        length = utf8_decode(text_after(lines, at), &code_point);
        length = GREATER(length, 1);
        struct text character = {lines.data + at, length};
        bool had_room = width < columns;
        width = code_point == '\n' ? 0 : width + display_width(character);
        rows -= code_point == '\n';
        if (width < columns)
            buffer_add_text(out, character);
        else if (had_room)
            buffer_add_char(out, '>'); /* so that half a number is not taken for the whole */
    }
}

void top_draw(struct buffer *out, json_t *frame, size_t rows, size_t columns)
{
    SCOPED(buffer) lines = {0};
    draw_heading(&lines, frame);
    draw_rates(&lines, json_object_get(frame, "rates"));
    /* Cores and drops divide what the rules leave. Each has a blank line and a heading, and the cores a last line. */
    const json_t *cores = json_object_get(frame, "cores");
    size_t taken = count_lines(&lines) + LEAST_RULE_ROWS + 5, spare = rows > taken + 2 ? rows - taken : 2;
    size_t drops = json_object_size(json_object_get(frame, "drops"));
    size_t core_rows = LESSER(json_array_size(cores), spare - LESSER(drops, spare / 2));
    draw_cores(&lines, cores, json_object_get(frame, "rings"), core_rows);
    draw_drops(&lines, json_object_get(frame, "drops"), spare - core_rows);
    draw_rules(&lines, json_object_get(frame, "busiest"));
    copy_clipped(out, buffer_text(&lines), rows, columns);
    out->failed |= lines.failed;
}
