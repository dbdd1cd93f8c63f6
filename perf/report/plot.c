#include "perf/report/plot.h"

#include "perf/common/figures.h"

#include <math.h>

enum {
    WIDTH = 820,
    HEIGHT = 380,
    LEFT = 110,
    RIGHT = 660,
    TOP = 40,
    BOTTOM = 325,
};

/* Told apart with any kind of colour vision. */
static const char *const colours[PLOT_MAX_SERIES] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"};

struct scale {
    int points;
    int lowest, highest; /* powers of ten */
};

void markup_write_text(struct buffer *out, const char *text)
{
    for (; text && *text; text++) {
        if (strchr("<>&\"'", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_add_char(out, *text);
    }
}

static void write_label(struct buffer *out, double x, double y, const char *attributes, const char *text)
{
    buffer_printf(out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    markup_write_text(out, text);
    buffer_add_string(out, "</text>\n");
}

static bool find_scale(const struct plot *plot, struct scale *scale)
{
    double least = INFINITY, most = 0;
    for (scale->points = 0; scale->points < PLOT_MAX_POINTS && plot->x_labels[scale->points]; scale->points++) {
        for (int i = 0; i < PLOT_MAX_SERIES; i++) {
            double value = plot->series[i].values[scale->points];
            if (value > 0) {
                least = fmin(least, value);
                most = fmax(most, value);
            }
        }
    }
    if (!most)
        return false;
    scale->lowest = (int)floor(log10(least));
    scale->highest = (int)floor(log10(most)) + 1;
    return true;
}

static double x_of(const struct scale *scale, int point)
{
    return LEFT + (RIGHT - LEFT) * (point + 0.5) / scale->points;
}

static double y_of(const struct scale *scale, double power)
{
    return BOTTOM - (BOTTOM - TOP) * (power - scale->lowest) / (scale->highest - scale->lowest);
}

static void write_axes(struct buffer *out, const struct plot *plot, const struct scale *scale)
{
    write_label(out, LEFT, 20, "font-weight=\"bold\" font-size=\"15\"", plot->title);
    write_label(out, (LEFT + RIGHT) / 2.0, HEIGHT - 10, "text-anchor=\"middle\"", plot->x_title);
    write_label(out, -(TOP + BOTTOM) / 2.0, 16, "text-anchor=\"middle\" transform=\"rotate(-90)\"", plot->y_title);
    for (int power = scale->lowest; power <= scale->highest; power++) {
        double y = y_of(scale, power);
        buffer_printf(out, "<path d=\"M%d %.1fH%d\" stroke=\"#ddd\"/>", LEFT, y, RIGHT);
        write_label(out, LEFT - 8, y + 4, "text-anchor=\"end\"", figures_format(pow(10, power)).string);
    }
    for (int point = 0; point < scale->points; point++)
        write_label(out, x_of(scale, point), BOTTOM + 20, "text-anchor=\"middle\"", plot->x_labels[point]);
}

static void write_series(struct buffer *out, const struct series *series, int index, const struct scale *scale)
{
    SCOPED(buffer) line = {0};
    buffer_printf(out, "<g fill=\"%s\">", colours[index]);
    for (int point = 0; point < scale->points; point++) {
        if (!(series->values[point] > 0))
            continue;
        double x = x_of(scale, point), y = y_of(scale, log10(series->values[point]));
        buffer_printf(&line, "%.1f,%.1f ", x, y);
        buffer_printf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\"><title>%s</title></circle>", x, y,
                      figures_format(series->values[point]).string);
    }
    buffer_printf(out, "<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\"/>", buffer_string(&line),
                  colours[index]);
    if (line.length)
        write_label(out, RIGHT + 16, TOP + 14 + 22 * index, "font-weight=\"bold\"", series->name);
    buffer_add_string(out, "</g>\n");
}

void plot_write(struct buffer *out, const struct plot *plot)
{
    struct scale scale;
    if (!find_scale(plot, &scale))
        return;
    buffer_printf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" font-size=\"13\" aria-label=\"", WIDTH, HEIGHT);
    markup_write_text(out, plot->title);
    buffer_add_string(out, "\">\n");
    write_axes(out, plot, &scale);
    for (int i = 0; i < PLOT_MAX_SERIES && plot->series[i].name; i++)
        write_series(out, &plot->series[i], i, &scale);
    buffer_add_string(out, "</svg>\n");
}
