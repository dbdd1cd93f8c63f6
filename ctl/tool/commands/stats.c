/* `trawlctl stats`, `trawlctl sources` and `trawlctl rejects`. */
#include "ctl/tool/client.h"
#include "ctl/tool/commands.h"
#include "ctl/tool/listing.h"

static void add_counters(struct grid *grid, const char *prefix, json_t *counters, bool with_zeros)
{
    struct buffer cell = {0};
    const char *name;
    json_t *value;
    json_object_foreach (counters, name, value) {
        if (!json_is_number(value) || (!with_zeros && json_number_value(value) == 0))
            continue;
        buffer_printf(&cell, "%s%s", prefix, name);
        grid_add(grid, buffer_text(&cell));
        buffer_clear(&cell);
        write_scalar(&cell, value);
        grid_add(grid, buffer_text(&cell));
        buffer_clear(&cell);
        grid_end_row(grid);
    }
    buffer_free(&cell);
}

static void print_counters(json_t *stats)
{
    struct grid grid = {.right_aligned[1] = true};
    add_counters(&grid, "", stats, true);
    add_counters(&grid, "drops.", json_object_get(stats, "drops"), false);
    grid_print(&grid);
    const json_t *flagged = json_object_get(stats, "flagged_rules");
    for (size_t i = 0; i < json_array_size(flagged); i++)
        warn_of_limits(json_array_get(flagged, i));
}

enum exit_status command_stats(const struct arguments *arguments)
{
    json_t *stats = client_ask(arguments, "GET", "/v1/stats", NULL);
    if (!stats)
        return STATUS_FAILED;
    if (output_wants_json())
        print_json(stats);
    else
        print_counters(stats);
    json_decref(stats);
    return STATUS_OK;
}

enum exit_status command_sources(const struct arguments *arguments)
{
    static const struct listing_column columns[] = {
        {"SOURCE", "name"},         {"KIND", "kind"},     {"TIME", "time"}, {"LAG (S)", "lag_s"},
        {"SILENT (S)", "silent_s"}, {"EVENTS", "events"}, {"LATE", "late"},
    };
    return status_of(fetch_listing(arguments, "/v1/sources", "sources", columns, COUNT_OF(columns),
                                   "no sources yet; trawld follows them under --clock event with no --lateness"));
}

enum exit_status command_rejects(const struct arguments *arguments)
{
    static const struct listing_column columns[] = {
        {"TIME", "time"}, {"SENDER", "sender"}, {"REASON", "reason"}, {"ERROR", "error"}, {"DATAGRAM", "excerpt"},
    };
    return status_of(fetch_listing(arguments, "/v1/rejects", "rejects", columns, COUNT_OF(columns),
                                   "nothing has been rejected since trawld started"));
}
