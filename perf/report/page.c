#include "client/support.h"
#include "perf/common/figures.h"
#include "perf/report/plot.h"
#include "perf/report/report.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>Trawl performance</title>\n"
    "<style>body{font:15px/1.45 system-ui,sans-serif;color:#1a1a1a;background:#fff;max-width:900px;margin:2em auto;"
    "padding:0 1em}table{border-collapse:collapse;width:100%}th,td{text-align:left;padding:.3em .6em;"
    "border-bottom:1px solid #ddd}.number{text-align:right;white-space:nowrap}.met{color:#00694d}"
    ".missed{color:#b34700;font-weight:bold}.absent{color:#666}pre{background:#f5f5f5;padding:.8em;overflow-x:auto}"
    "svg{width:100%;margin:.5em 0}summary{cursor:pointer}</style></head><body>\n<h1>Trawl performance</h1>\n";

static void write_element(struct buffer *out, const char *tag, const char *class, const char *text)
{
    buffer_printf(out, class ? "<%s class=\"%s\">" : "<%s>", tag, class);
    markup_write_text(out, text);
    buffer_printf(out, "</%s>", tag);
}

static void write_figures(struct buffer *out, const json_t *figures)
{
    SCOPED(buffer) table = {0};
    figures_write_table(&table, figures);
    write_element(out, "pre", NULL, buffer_string(&table));
}

static void write_target(struct buffer *out, const json_t *row)
{
    const json_t *met = json_object_get(row, "met");
    const char *sign = json_is_true(json_object_get(row, "at_most")) ? "≤" : "≥";
    buffer_add_string(out, "<tr>");
    write_element(out, "td", NULL, member_text(row, "measure").data);
    write_element(out, "td", "number", json_is_null(met) ? "" : figures_format(figures_get(row, "value")).string);
    write_element(out, "td", "number", FORMATTED("%s %s", sign, figures_format(figures_get(row, "goal")).string));
    write_element(out, "td", NULL, member_text(row, "unit").data);
    const char *verdict = json_is_true(met) ? "met" : "missed";
    write_element(out, "td", json_is_null(met) ? "absent" : verdict, json_is_null(met) ? "not measured" : verdict);
    buffer_add_string(out, "</tr>\n");
}

static void write_rate_plot(struct buffer *out, const json_t *runs)
{
    static const char *const counts[] = {"1000", "10000", "100000", "1000000"};
    static const char *const paths[] = {"quotes %s/events_per_s", "fences %s/events_per_s",
                                        "quotes %s/clips/events_per_s"};
    struct plot plot = {"One core, from a ring port to notifications",
                        "Rules",
                        "Events a second",
                        {"1,000", "10,000", "100,000", "1,000,000"},
                        {{"quotes"}, {"fences"}, {"quotes in CLIPS"}}};
    for (size_t series = 0; series < COUNT_OF(paths); series++)
        for (size_t point = 0; point < COUNT_OF(counts); point++)
            plot.series[series].values[point] = figures_get(runs, FORMATTED(paths[series], counts[point]));
    plot_write(out, &plot);
}

/* `parts` has the member of `run` that holds each series' percentiles, and the series' name. */
static void write_latency_plot(struct buffer *out, const json_t *run, const char *title, const char *const (*parts)[2])
{
    struct plot plot = {title, "Percentile", "Microseconds", {"p50", "p90", "p99", "p99.9", "p99.99", "max"}};
    for (size_t series = 0; (plot.series[series].name = parts[series][1]); series++)
        for (size_t point = 0; plot.x_labels[point]; point++)
            plot.series[series].values[point] =
                figures_get(run, FORMATTED("%s/%s_us", parts[series][0], plot.x_labels[point]));
    plot_write(out, &plot);
}

static void write_plots(struct buffer *out, const json_t *runs)
{
    static const char *const peers[][2] = {{"trawl", "Trawl"}, {"bare", "bare echo"}, {"nats", "nats-server"}, {0}};
    static const char *const phases[][2] = {
        {"traffic_steady", "no changes"}, {"traffic_changing", "rules changing"}, {0}};
    write_rate_plot(out, runs);
    write_latency_plot(out, json_object_get(runs, "latency af_xdp"), "Latency on af_xdp over a veth pair", peers);
    write_latency_plot(out, json_object_get(runs, "latency socket"), "Latency on a loopback socket", peers);
    write_latency_plot(out, json_object_get(runs, "churn"), "Latency among 100,000 rules", phases);
}

static void write_runs(struct buffer *out, const json_t *runs)
{
    const char *name;
    json_t *run;
    json_object_foreach ((json_t *)runs, name, run) {
        const char *problem = json_object_get(run, "failed")    ? " failed"
                              : json_object_get(run, "skipped") ? " skipped"
                                                                : "";
        buffer_add_string(out, "<details><summary>");
        markup_write_text(out, name);
        write_element(out, "span", "missed", problem);
        buffer_add_string(out, "</summary>");
        write_figures(out, run);
        buffer_add_string(out, "</details>\n");
    }
}

void page_write(struct buffer *out, const json_t *report)
{
    buffer_add_string(out, head);
    buffer_add_string(out, "<p>Measured at ");
    markup_write_text(out, member_text(report, "time").data);
    buffer_add_string(out, json_is_true(json_object_get(report, "quick")) ? " with short runs (--quick)" : "");
    buffer_add_string(out, ". Every figure comes from virtual ports on one machine; no NIC was used.</p>\n");
    if (figures_get(report, "machine/load_average") >= figures_get(report, "machine/cpus"))
        write_element(out, "p", "missed", "The machine was busy when this report began, so do not trust its figures.");
    buffer_add_string(out, "<h2>Targets</h2>\n<table><tr><th>Measure</th><th class=\"number\">Result</th>"
                           "<th class=\"number\">Goal</th><th>Unit</th><th></th></tr>\n");
    const json_t *targets = json_object_get(report, "targets"), *runs = json_object_get(report, "runs");
    for (size_t i = 0; i < json_array_size(targets); i++)
        write_target(out, json_array_get(targets, i));
    buffer_add_string(out, "</table>\n<h2>Plots</h2>\n");
    write_plots(out, runs);
    buffer_add_string(out, "<h2>Machine</h2>\n");
    write_figures(out, json_object_get(report, "machine"));
    buffer_add_string(out, "<h2>Every run</h2>\n");
    write_runs(out, runs);
    buffer_add_string(out, "</body></html>\n");
}
