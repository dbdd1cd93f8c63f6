#include "base/events/watermark_settings.h"

void watermark_settings_put(struct buffer *out, const struct watermark_settings *settings)
{
    bytes_put_varint(out, settings->by_source);
    bytes_put_varint(out, (uint64_t)settings->idle);
    bytes_put_text(out, text_of(settings->source_path));
}

void watermark_settings_get(struct byte_reader *in, struct watermark_settings *settings)
{
    *settings = (struct watermark_settings){0};
    if (!in->rest.length)
        return;
    settings->by_source = bytes_get_varint(in);
    settings->idle = (nanos)bytes_get_varint(in);
    struct text path = bytes_get_text(in);
    if (bytes_require(in, path.length < sizeof settings->source_path))
        memcpy(settings->source_path, path.data, path.length);
}
