#include "ctl/input/layout.h"

#include "ctl/input/numeral.h"
#include "ctl/input/reader.h"

#define SURVEY_ROWS 200
#define MAX_UNITS_ROWS 2
#define PLACEHOLDERS "n/a #n/a nan null none - ?"

/* A row of the sample that is not blank. */
struct shape {
    size_t offset;
    uint64_t line;
    size_t count, filled, numbers; /* of cells. Times count as numbers */
    bool after_blank, first_empty, first_quoted, last_empty, comment, has_na;
};

/* The sample as one delimiter would split it. */
struct survey {
    struct text sample;
    bool whole;
    char delimiter;
    struct shape rows[SURVEY_ROWS];
    size_t row_count;
    size_t width, agreeing; /* the commonest number of cells above one, and how many rows have it */
    size_t fullest;         /* the most filled cells among those rows */
};

static bool is_figure(struct text text)
{
    nanos time;
    return numeral_is_number(text) || timestamp_parse(text, &time);
}

static void describe(const struct row *row, struct shape *shape)
{
    shape->count = row->count;
    shape->first_empty = !row->cells[0].text.length;
    shape->last_empty = row->reach < row->count;
    shape->comment = line_is_comment(row->cells[0].text);
    for (size_t i = 0; i < LESSER(row->count, ROW_MAX_CELLS); i++) {
        shape->filled += row->cells[i].text.length > 0;
        shape->numbers += is_figure(row->cells[i].text);
        shape->has_na |= row->cells[i].text.length && cell_is_missing(row->cells[i].text);
    }
}

static void find_width(struct survey *survey)
{
    survey->width = survey->fullest = 1;
    survey->agreeing = 0;
    for (size_t i = 0; i < survey->row_count; i++) {
        size_t count = survey->rows[i].count, same = 0;
        for (size_t j = i; j < survey->row_count; j++)
            same += survey->rows[j].count == count && !(survey->rows[j].comment && survey->rows[j].filled < count);
        if (count > 1 && same > survey->agreeing) {
            survey->width = count;
            survey->agreeing = same;
        }
    }
    for (size_t i = 0; i < survey->row_count; i++)
        if (survey->rows[i].count == survey->width)
            survey->fullest = GREATER(survey->fullest, survey->rows[i].filled);
}

static void take_survey(struct survey *survey, size_t offset, uint64_t line, struct row *row)
{
    bool after_blank = false;
    for (survey->row_count = 0; offset < survey->sample.length && survey->row_count < SURVEY_ROWS;) {
        struct text rest = text_after(survey->sample, offset);
        enum row_result result = row_split(rest, survey->delimiter, survey->whole, row);
        if (result == ROW_PARTIAL)
            break;
        bool usable = result == ROW_WHOLE && !line_is_fence(rest);
        if (usable && row->reach) {
            struct shape *shape = &survey->rows[survey->row_count++];
            *shape = (struct shape){.offset = offset, .line = line, .after_blank = after_blank};
            describe(row, shape);
            shape->first_quoted = rest.data[0] == '"';
        }
        after_blank = usable && !row->reach;
        offset += usable ? row->length : row_first_line(rest);
        line += usable ? row->lines : 1;
    }
    find_width(survey);
}

/* The one that splits the most rows evenly. Commas come last among equals, since they also stand in numbers. */
static char choose_delimiter(struct survey *survey, size_t offset, char expected, struct row *row)
{
    char best = expected;
    size_t best_score = 0;
    for (const char *candidate = "\t;,|"; *candidate; candidate++) {
        survey->delimiter = *candidate;
        take_survey(survey, offset, 1, row);
        size_t score = survey->agreeing;
        if (*candidate != expected && score * 2 <= survey->row_count && score < 2)
            continue;
        if (score > best_score) {
            best = *candidate;
            best_score = score;
        }
    }
    return best;
}

/* A title fills few of the columns. */
static bool is_wide(const struct survey *survey, const struct shape *shape)
{
    if (shape->comment && shape->count != survey->width)
        return false;
    size_t filled = shape->filled + (shape->first_empty && shape->count == survey->width); /* an unnamed index */
    return filled * 2 > survey->fullest;
}

/* Whether a later row, all of words, makes a better header than `header`, which is then taken for a title. */
static bool supersedes(const struct survey *survey, const struct shape *later, const struct shape *header)
{
    if (later->numbers || later->has_na || later->count != survey->width || later->filled < header->filled)
        return false;
    bool above_figures = later + 1 < survey->rows + survey->row_count && later[1].numbers;
    if (later->filled == header->filled)
        return later->after_blank && above_figures;
    return later->after_blank || above_figures;
}

static const struct shape *choose_header(const struct survey *survey)
{
    enum {
        MAX_TITLE_ROWS = 12
    };
    const struct shape *header = survey->rows, *end = survey->rows + survey->row_count;
    while (header + 1 < end && !is_wide(survey, header))
        header++;
    for (const struct shape *later = header + 1; later < end && later <= header + MAX_TITLE_ROWS; later++) {
        if (supersedes(survey, later, header))
            header = later;
        else if (later->numbers && later->count == survey->width && later->filled >= survey->fullest)
            break; /* the data has begun */
    }
    return header;
}

/* Lines of prose can split evenly too, so names of several words count only above figures. */
static bool has_plain_names(const struct row *row, bool above_figures)
{
    for (size_t i = 0; i < LESSER(row->count, ROW_MAX_CELLS); i++) {
        struct text name = row->cells[i].text;
        size_t spaces = 0, digits = 0;
        for (size_t j = 0; j < name.length; j++) {
            spaces += name.data[j] == ' ';
            digits += ascii_is_digit(name.data[j]);
        }
        if (spaces > (above_figures ? 3 : 0) || digits > 3 || text_contains(name, "=") || text_contains(name, ": "))
            return false;
    }
    return true;
}

static void study_values(const struct survey *survey, const struct shape *header, struct row *row,
                         struct layout *layout)
{
    int balance[ROW_MAX_CELLS] = {0};
    size_t points = 0, commas = 0;
    for (const struct shape *shape = header + 1; shape < survey->rows + survey->row_count; shape++) {
        if (shape->line <= layout->last_units_line)
            continue;
        row_split(text_after(survey->sample, shape->offset), survey->delimiter, survey->whole, row);
        for (size_t i = 0; i < LESSER(row->count, ROW_MAX_CELLS); i++) {
            struct text text = row->cells[i].text;
            char mark = numeral_evident_mark(text);
            points += mark == '.';
            commas += mark == ',';
            if (!cell_is_missing(text))
                balance[i] += numeral_is_number(text) ? 1 : -1;
        }
    }
    for (size_t i = 0; i < ROW_MAX_CELLS; i++)
        layout->numeric[i] = balance[i] > 0;
    /* Between commas, a quoted "1,2" is as likely to be a list. */
    if (!layout->decimal_mark && points != commas)
        layout->decimal_mark = points > commas ? '.' : survey->delimiter == ',' ? 0 : ',';
}

/* A stray comma or a decimal comma also gives a row one cell too many, so between commas the names must be quoted. */
static bool has_row_names(const struct survey *survey, const struct shape *header)
{
    const struct shape *end = survey->rows + survey->row_count;
    bool reaches_last = false;
    for (const struct shape *shape = header + 1; shape < end; shape++) {
        if (shape->count != header->count + 1 || shape->first_empty ||
            (survey->delimiter == ',' && !(shape->first_quoted && header->first_quoted)))
            return false;
        reaches_last |= !shape->last_empty;
    }
    return reaches_last && !header->numbers && header->filled == header->count && header->count < ROW_MAX_CELLS;
}

/* Whether a row with no figures has words above the figures of `data`. One such word beside a name, as in "ann,absent",
 * is more likely data. */
static bool describes_columns(const struct survey *survey, const struct shape *shape, const struct shape *data,
                              struct row *row)
{
    bool figures[ROW_MAX_CELLS] = {0};
    row_split(text_after(survey->sample, data->offset), survey->delimiter, survey->whole, row);
    for (size_t i = 0; i < LESSER(row->count, ROW_MAX_CELLS); i++)
        figures[i] = is_figure(row->cells[i].text);
    row_split(text_after(survey->sample, shape->offset), survey->delimiter, survey->whole, row);
    size_t units = 0, others = 0, placeholders = 0;
    for (size_t i = 0; i < LESSER(row->count, ROW_MAX_CELLS); i++)
        if (!cell_is_missing(row->cells[i].text))
            ++*(text_is_among_caseless(row->cells[i].text, PLACEHOLDERS) ? &placeholders
                : figures[i]                                             ? &units
                                                                         : &others);
    return data->numbers > 1 ? units || (placeholders && !others) : units && !others;
}

/* Loggers write a row of units under the header, and some a second, of how each value was sampled. */
static uint64_t find_units(const struct survey *survey, const struct shape *header, struct row *row)
{
    const struct shape *data = header + 1, *end = survey->rows + survey->row_count;
    while (data < end && !data->numbers)
        data++;
    uint64_t last = 0;
    for (const struct shape *shape = header + 1; data < end && data <= header + MAX_UNITS_ROWS + 1 && shape < data &&
                                                 describes_columns(survey, shape, data, row);
         shape++)
        last = shape->line;
    return last;
}

/* Excel's first line, "sep=;". */
static bool take_separator_line(struct text sample, size_t *offset, char *delimiter)
{
    size_t length = row_first_line(sample), start = text_starts_with(sample, TEXT("\""));
    if (length < start + 5 || !text_equal_caseless((struct text){sample.data + start, 4}, TEXT("sep=")))
        return false;
    *offset = length;
    if (!*delimiter && !(sample.data[start + 4] & 0x80) && !strchr("\r\n\"", sample.data[start + 4]))
        *delimiter = sample.data[start + 4];
    return true;
}

void layout_find(struct text sample, bool whole, const struct input_options *options, struct row *row,
                 struct layout *layout)
{
    *layout = (struct layout){options->delimiter, options->decimal_mark, .header_offset = sample.length};
    struct survey survey = {.sample = sample, .whole = whole};
    size_t offset = 0;
    bool declared = take_separator_line(sample, &offset, &layout->delimiter);
    uint64_t line = 1 + declared;
    for (; line < options->header_line && offset < sample.length; line++)
        offset += row_first_line(text_after(sample, offset));
    if (!layout->delimiter)
        layout->delimiter = choose_delimiter(&survey, offset, options->format == INPUT_FORMAT_TSV ? '\t' : ',', row);
    survey.delimiter = layout->delimiter;
    take_survey(&survey, offset, line, row);
    if (!survey.row_count)
        return;

    const struct shape *header = options->header_line || (survey.rows->count > 1 &&
                                                          has_row_names(&survey, survey.rows) && survey.rows[1].numbers)
                                     ? survey.rows
                                     : choose_header(&survey);
    size_t rows = (size_t)(survey.rows + survey.row_count - header);
    layout->header_offset = header->offset;
    layout->header_line = header->line;
    layout->has_title = header > survey.rows;
    layout->header_is_data =
        !options->header_line && header->numbers && (rows < 2 || header->numbers >= header[1].numbers);
    layout->has_row_names = has_row_names(&survey, header);
    layout->last_units_line = find_units(&survey, header, row);
    study_values(&survey, header, row, layout);
    row_split(text_after(sample, header->offset), survey.delimiter, whole, row);
    layout->convincing =
        declared || (survey.width > 1 && header->count + layout->has_row_names == survey.width && !header->numbers &&
                     survey.agreeing * 3 >= rows * 2 && has_plain_names(row, rows > 1 && header[1].numbers));
}
