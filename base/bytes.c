#include "base/bytes.h"

#include "base/utf8.h"

void bytes_put_varint_near_end(struct buffer *out, uint64_t number)
{
    char bytes[VARINT_MAX_BYTES];
    buffer_add(out, bytes, (size_t)(varint_store(bytes, number) - bytes));
}

void bytes_put_u64(struct buffer *out, uint64_t number)
{
    bytes_put_uint(out, number, sizeof number);
}

void bytes_close_text(struct buffer *out, size_t start)
{
    char length[VARINT_MAX_BYTES];
    size_t size = out->length - start, prefix = (size_t)(varint_store(length, size) - length);
    buffer_add(out, length, prefix);
    if (out->failed)
        return;
    memmove(out->data + start + prefix, out->data + start, size);
    memcpy(out->data + start, length, prefix);
}

void bytes_put_text64(struct buffer *out, struct text text)
{
    bytes_put_u64(out, text.length);
    buffer_add_text(out, text);
}

size_t bytes_open_text64(struct buffer *out)
{
    bytes_put_u64(out, 0);
    return out->length;
}

void bytes_close_text64(struct buffer *out, size_t opened)
{
    if (!out->failed)
        le_store(out->data + opened - sizeof(uint64_t), out->length - opened, sizeof(uint64_t));
}

uint64_t bytes_get_u64(struct byte_reader *in)
{
    return bytes_get_uint(in, sizeof(uint64_t));
}

uint64_t bytes_get_long_varint(struct byte_reader *in)
{
    uint64_t number = 0;
    for (size_t i = 0; !in->failed && i < in->rest.length && i < VARINT_MAX_BYTES; i++) {
        unsigned char byte = (unsigned char)in->rest.data[i];
        number |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            bytes_get(in, i + 1);
            return number;
        }
    }
    bytes_require(in, false);
    return 0;
}

struct text bytes_get_text64(struct byte_reader *in)
{
    return bytes_get(in, bytes_get_u64(in));
}

struct text bytes_require_utf8(struct byte_reader *in, struct text text)
{
    return bytes_require(in, utf8_valid(text)) ? text : TEXT("");
}
