/* Finds text that every match of a pattern holds. A wrong answer would lose matches, so this reads only the outermost
 * level of the pattern, and gives up on any syntax that could change what a character means. */
#include "matcher/expr/pattern.h"

#include "base/utf8.h"

#define USEFUL_BYTES 3

struct reader {
    const char *at, *end;
};

static bool is_one_of(char c, const char *characters)
{
    return c && strchr(characters, c);
}

static bool is_punctuation(char c)
{
    return c >= ' ' && c <= '~' && !ascii_is_digit(c) && !(ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z');
}

/* After a backslash: true for the escapes that are two characters long and change nothing after them. */
static bool skip_escape(struct reader *reader)
{
    if (reader->at == reader->end)
        return false;
    char c = *reader->at++;
    return is_punctuation(c) || is_one_of(c, "dDwWsSbBAzZhHvVnrtfae");
}

static bool skip_class(struct reader *reader)
{
    if (reader->at < reader->end && *reader->at == '^')
        reader->at++;
    for (bool first = true; reader->at < reader->end; first = false) {
        char c = *reader->at++;
        if (c == ']' && !first)
            return true;
        if (c == '[' || (c == '\\' && !skip_escape(reader)))
            return false;
    }
    return false;
}

static bool skip_group(struct reader *reader)
{
    for (unsigned depth = 1; depth;) {
        if (reader->at == reader->end)
            return false;
        bool opens = reader->at[-1] == '(';
        char c = *reader->at++;
        if (opens && (c == '*' || (c == '?' && (reader->at == reader->end || *reader->at != ':'))))
            return false; /* options, comments and verbs */
        if ((c == '\\' && !skip_escape(reader)) || (c == '[' && !skip_class(reader)))
            return false;
        depth += (c == '(') - (c == ')');
    }
    return true;
}

/* After '{'. Anything but a count would be plain text, which is too rare to bother with. */
static bool skip_count(struct reader *reader)
{
    const char *start = reader->at;
    while (reader->at < reader->end && (ascii_is_digit(*reader->at) || *reader->at == ','))
        reader->at++;
    return reader->at < reader->end && ascii_is_digit(*start) && *reader->at++ == '}';
}

/* Whether a class, with its brackets, is one letter in both cases, such as [Rr]. */
static bool is_either_case(struct text class)
{
    return class.length == 4 && (class.data[1] ^ class.data[2]) == ('a' ^ 'A') && ascii_lower(class.data[1]) >= 'a' &&
           ascii_lower(class.data[1]) <= 'z';
}

/* The one character that an escape stands for, if it does. */
static struct text escaped_character(const char *after_backslash)
{
    static const char letters[] = "nrt", meant[] = "\n\r\t";
    return is_one_of(*after_backslash, letters)
               ? (struct text){meant + (strchr(letters, *after_backslash) - letters), 1}
               : (struct text){after_backslash, is_punctuation(*after_backslash)};
}

/* Reads one item, and sets `plain` when it stands for one character, or for one letter in either case. False to give
 * up. */
static bool read_item(struct reader *reader, struct text *plain)
{
    const char *start = reader->at++;
    *plain = (struct text){start, 0};
    switch (*start) {
    case '|':
    case ')':
        return false;
    case '(':
        return skip_group(reader);
    case '[':
        if (!skip_class(reader))
            return false;
        *plain = (struct text){start + 1, is_either_case(text_between(start, reader->at))};
        return true;
    case '{':
        return skip_count(reader);
    case '\\':
        if (!skip_escape(reader))
            return false;
        *plain = escaped_character(start + 1);
        return true;
    default:
        break;
    }
    if (is_one_of(*start, ".^$*+?"))
        return true;
    uint32_t code_point;
    plain->length = utf8_decode((struct text){start, (size_t)(reader->end - start)}, &code_point);
    reader->at = start + plain->length;
    return plain->length > 0;
}

/* Ignoring case, k and s also match the Kelvin sign and the long s, and letters past ASCII have other forms. */
static bool folds_simply(struct text character)
{
    return character.length == 1 && !is_one_of(ascii_lower(character.data[0]), "ks");
}

bool pattern_take_options(struct text *source)
{
    bool caseless = false;
    for (struct text rest = *source; text_take(&rest, TEXT("(?"));) {
        bool has_i = false;
        for (; rest.length && is_one_of(*rest.data, "ims"); rest = text_after(rest, 1))
            has_i |= *rest.data == 'i';
        if (!text_take(&rest, TEXT(")")))
            break;
        caseless |= has_i;
        *source = rest;
    }
    return caseless;
}

/* Of runs of one length, one with a character that prose and paths lack is the rarer. */
static size_t rarity(const char *run, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (is_punctuation(run[i]) && !is_one_of(run[i], " \"-./:\\_"))
            return 2 * length + 1;
    return 2 * length;
}

static size_t find_run(struct text source, bool takes_classes, bool *caseless, char *out)
{
    struct reader reader = {source.data, source.data + source.length};
    size_t best = 0, run = 0; /* the best so far is at the start of `out`, and the present run follows it */
    size_t best_rarity = 0;
    bool folds = *caseless, run_has_class = false;
    while (reader.at < reader.end) {
        bool is_class = *reader.at == '[';
        struct text plain;
        if (!read_item(&reader, &plain))
            return 0;
        bool optional = reader.at < reader.end && is_one_of(*reader.at, "*?{");
        bool repeated = reader.at < reader.end && *reader.at == '+';
        if (repeated && reader.at + 1 < reader.end && is_one_of(reader.at[1], "*{"))
            return 0;
        bool required = plain.length && !optional && (takes_classes || !is_class) && (!folds || folds_simply(plain));
        if (required) {
            memcpy(out + best + run, plain.data, plain.length);
            run += plain.length;
            run_has_class |= is_class;
        }
        if (required && reader.at < reader.end)
            continue;
        if (rarity(out + best, run) > best_rarity) {
            best_rarity = rarity(out + best, run);
            memmove(out, out + best, run);
            best = run;
            *caseless = folds || run_has_class;
        }
        run = 0;
        run_has_class = false;
    }
    return best;
}

/* A run that keeps its case serves the pre-filter too, so one with classes such as [Rr] is only a second choice. */
size_t pattern_required_literal(struct text source, bool *caseless, char *out)
{
    size_t length = find_run(source, false, caseless, out);
    return length >= USEFUL_BYTES ? length : find_run(source, true, caseless, out);
}
