#include "base/charset.h"

#include "base/alloc.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define UTF8 "UTF-8"
#define LONGEST_STEP 32 /* the most UTF-8 that one character of any set gives */

/* UTF-32LE's starts as UTF-16LE's does. */
static const struct {
    struct text bytes;
    const char *charset;
} marks[] = {{{"\xef\xbb\xbf", 3}, UTF8},
             {{"\xff\xfe\0\0", 4}, "UTF-32LE"},
             {{"\0\0\xfe\xff", 4}, "UTF-32BE"},
             {{"\xff\xfe", 2}, "UTF-16LE"},
             {{"\xfe\xff", 2}, "UTF-16BE"}};

const char *charset_choose(struct text *bytes, const char *named)
{
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text_take(bytes, marks[i].bytes))
            return marks[i].charset;
    return named ? named : UTF8;
}

/* Returns 0 or an errno. With no `in`, it writes what the converter held back, and resets it. */
static int convert(struct converter *converter, struct text *in, struct buffer *out)
{
    char *to = out->data + out->length, *from = in ? (char *)in->data : NULL;
    size_t room = out->capacity - out->length, unread = in ? in->length : 0;
    int problem = iconv(converter->iconv, &from, &unread, &to, &room) == (size_t)-1 ? errno : 0;
    out->length = out->capacity - room;
    if (in)
        *in = (struct text){from, unread};
    return problem;
}

/* iconv takes other characters as orders, as in latin1//IGNORE, or passes over them. */
static bool is_name(struct text name)
{
    bool valid = name.length && name.length <= CHARSET_NAME_MAX_BYTES && !strchr("-_.:", name.data[0]);
    for (size_t i = 0; valid && i < name.length; i++)
        valid = ascii_is_letter(name.data[i]) || ascii_is_digit(name.data[i]) ||
                (name.data[i] && strchr("-_.:", name.data[i]));
    return valid;
}

static bool refuse_name(struct text name, struct error *error)
{
    return error_set(error, "there is no character set named '%.*s'; `iconv --list` names them",
                     (int)LESSER(name.length, 60), name.data);
}

bool converter_open(struct converter *converter, const char *name, struct error *error)
{
    *converter = (struct converter){0};
    if (!is_name(text_of(name)) || (intptr_t)(converter->iconv = iconv_open(UTF8, name)) == -1)
        return refuse_name(text_of(name), error);
    /* Four NUL bytes are four characters, or two in UTF-16, or one in UTF-32. */
    struct buffer out = LOCAL_BUFFER(16);
    convert(converter, &(struct text){"\0\0\0\0", 4}, &out);
    converter->unit = out.length == 1 || out.length == 2 ? 4 / out.length : 1;
    convert(converter, NULL, &out);
    return true;
}

void converter_close(struct converter *converter)
{
    if (converter->unit)
        iconv_close(converter->iconv);
    converter->unit = 0;
}

void converter_run(struct converter *converter, struct text *in, bool last, struct buffer *out)
{
    for (int problem; in->length && (problem = convert(converter, in, out));) {
        if (problem == E2BIG || out->length == out->capacity || (problem == EINVAL && !last))
            return;
        *in = text_after(*in, LESSER(converter->unit, in->length));
        buffer_add_char(out, CHARSET_BAD_BYTE);
    }
}

void converter_finish(struct converter *converter, struct buffer *out)
{
    /* Whether or not there is room, the next text must start afresh. */
    char held[LONGEST_STEP];
    struct buffer rest = buffer_fixed(held, sizeof held);
    convert(converter, NULL, &rest);
    if (out->data) /* or nothing was converted */
        buffer_add_text(out, buffer_text(&rest));
}

static void convert_all(struct converter *converter, struct text bytes, struct buffer *out)
{
    while (bytes.length && buffer_reserve(out, LONGEST_STEP + (out->fixed ? 0 : bytes.length)))
        converter_run(converter, &bytes, true, out);
    converter_finish(converter, out);
}

bool charset_check(struct text name, struct error *error)
{
    char string[CHARSET_NAME_MAX_BYTES + 1] = "";
    struct converter converter;
    if (!is_name(name))
        return refuse_name(name, error);
    bool known = converter_open(&converter, memcpy(string, name.data, name.length), error);
    converter_close(&converter);
    return known;
}

bool charset_decode(struct text bytes, const char *named, struct buffer *out, struct error *error)
{
    struct converter converter;
    const char *charset = charset_choose(&bytes, named);
    if (strcasecmp(charset, UTF8) == 0) {
        buffer_add_text(out, bytes);
        return true;
    }
    if (!converter_open(&converter, charset, error))
        return false;
    convert_all(&converter, bytes, out);
    converter_close(&converter);
    return true;
}

struct kept_converter {
    struct kept_converter *next;
    struct converter converter;
    char name[CHARSET_NAME_MAX_BYTES + 1];
};

static pthread_key_t kept_key;

static void free_kept(void *first)
{
    for (struct kept_converter *kept = first, *next; kept; kept = next) {
        next = kept->next;
        converter_close(&kept->converter);
        free(kept);
    }
}

static void make_key(void)
{
    pthread_key_create(&kept_key, free_kept);
}

static struct converter *find_kept(const char *name, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    struct kept_converter *first = pthread_getspecific(kept_key), *kept = first;
    while (kept && strcmp(kept->name, name) != 0)
        kept = kept->next;
    if (kept)
        return &kept->converter;
    kept = NEW(struct kept_converter, error, .next = first);
    if (!kept || !converter_open(&kept->converter, name, error)) {
        free(kept);
        return NULL;
    }
    memcpy(kept->name, name, strlen(name) + 1);
    pthread_setspecific(kept_key, kept);
    return &kept->converter;
}

bool charset_prepare(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (!find_kept(marks[i].charset, error))
            return false;
    return find_kept(name, error);
}

bool charset_decode_often(struct text bytes, const char *named, struct buffer *out, struct error *error)
{
    struct converter *converter = find_kept(charset_choose(&bytes, named), error);
    if (converter)
        convert_all(converter, bytes, out);
    return converter;
}
