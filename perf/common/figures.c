#include "perf/common/figures.h"

#include "base/utf8.h"

#include <math.h>
#include <stdlib.h>

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double figures_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

json_t *figures_percentiles(double *values, size_t count, const char *unit)
{
    static const struct {
        const char *name;
        size_t in_ten_thousand;
    } points[] = {{"p50", 5000}, {"p90", 9000}, {"p99", 9900}, {"p99.9", 9990}, {"p99.99", 9999}, {"max", 10000}};
    qsort(values, count, sizeof *values, compare_doubles);
    json_t *result = json_object();
    figures_set_count(result, "samples", count);
    for (size_t i = 0; i < COUNT_OF(points); i++)
        figures_set(result, FORMATTED("%s_%s", points[i].name, unit),
                    values[(count * points[i].in_ten_thousand + 9999) / 10000 - 1]);
    return result;
}

void figures_set(json_t *result, const char *name, double value)
{
    json_object_set_new(result, name, isfinite(value) ? json_real(value) : json_null());
}

void figures_set_count(json_t *result, const char *name, uint64_t count)
{
    json_object_set_new(result, name, json_integer((json_int_t)count));
}

json_t *figures_add_part(json_t *result, const char *name)
{
    json_object_set_new(result, name, json_object());
    return json_object_get(result, name);
}

double figures_get(const json_t *result, const char *path)
{
    size_t length = strcspn(path, "/");
    const json_t *member = json_object_getn(result, path, length);
    if (path[length])
        return figures_get(member, path + length + 1);
    return json_is_number(member) ? json_number_value(member) : NAN;
}

struct figure_text figures_format(double value)
{
    struct figure_text text = {""};
    if (!(fabs(value) >= 999.5 && fabs(value) < 1e18)) {
        snprintf(text.string, sizeof text.string, "%.3g", value);
        return text;
    }
    char digits[24], *out = text.string;
    int length = snprintf(digits, sizeof digits, "%.0f", fabs(value));
    if (value < 0)
        *out++ = '-';
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return text;
}

static void write_cell(struct buffer *out, const json_t *value)
{
    if (json_is_number(value))
        buffer_add_string(out, figures_format(json_number_value(value)).string);
    else if (json_is_string(value))
        utf8_write_printable(out, text_of(json_string_value(value)));
    else if (!json_is_array(value))
        buffer_add_string(out, json_is_true(value) ? "yes" : json_is_false(value) ? "no" : "-");
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_add_string(out, i ? "  " : "");
        write_cell(out, json_array_get(value, i));
    }
}

static void write_members(struct buffer *out, const json_t *object, const char *prefix)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        if (json_is_object(value)) {
            write_members(out, value, FORMATTED("%s%s.", prefix, name));
            continue;
        }
        utf8_write_printable(out, text_of(FORMATTED("%-34s ", FORMATTED("%s%s", prefix, name))));
        write_cell(out, value);
        buffer_add_char(out, '\n');
    }
}

void figures_write_table(struct buffer *out, const json_t *result)
{
    write_members(out, result, "");
}

void progress(const char *format, ...)
{
    SCOPED(buffer) line = {0}, safe = {0};
    BUFFER_ADD_ARGUMENTS(&line, format);
    utf8_write_printable(&safe, buffer_text(&line));
    fprintf(stderr, "trawl-perf: %s\n", buffer_string(&safe));
}
