#include "ctl/channels/tree_record.h"

#include "base/bytes.h"
#include "base/scope.h"
#include "base/utf8.h"

#include <stdio.h>

#define FORMAT 1

void tree_write(struct buffer *out, const struct channel_tree *tree)
{
    SCOPED(buffer) entry = {0};
    bytes_put_varint(out, FORMAT);
    for (const struct channel *channel = &tree->top; (channel = channel_next(channel));) {
        entry.length = 0;
        bytes_put_text(&entry, text_of(channel->path));
        bytes_put_varint(&entry, channel->pinned);
        bytes_put_text(&entry, text_of(channel->policy));
        bytes_put_text(&entry, text_of(channel->reason));
        bytes_put_text(out, buffer_text(&entry));
    }
    out->failed |= entry.failed;
}

static bool read_channel(struct channel_tree *tree, struct byte_reader entry, struct error *error)
{
    struct text written = bytes_get_text(&entry);
    bool pinned = bytes_get_varint(&entry);
    struct text policy = bytes_get_text(&entry), reason = bytes_get_text(&entry);
    struct path path;
    struct channel *channel;
    if (entry.failed || policy.length >= sizeof channel->policy || reason.length >= sizeof channel->reason ||
        !utf8_valid(policy) || !utf8_valid(reason) || !path_parse(written, NULL, &path, error))
        return error_set(error, "the stored channel tree is damaged; restore a backup");
    if (!(channel = tree_add(tree, &path, true, error)))
        return false;
    channel->pinned = pinned;
    channel->claimed_at = policy.length ? tree->now : NANOS_MIN;
    snprintf(channel->policy, sizeof channel->policy, "%.*s", TEXT_ARGS(policy));
    snprintf(channel->reason, sizeof channel->reason, "%.*s", TEXT_ARGS(reason));
    return true;
}

bool tree_read(struct channel_tree *tree, struct text record, struct error *error)
{
    struct byte_reader fields = {record};
    if (record.length && bytes_get_varint(&fields) > FORMAT)
        return error_set(error, "the stored channel tree has a newer format; use a newer trawld");
    /* A parent is read before the children that hold it, and must not be displaced meanwhile. */
    size_t limit = tree->limit;
    tree->limit = SIZE_MAX;
    bool sound = true;
    while (sound && (fields.rest.length || fields.failed))
        sound = read_channel(tree, (struct byte_reader){bytes_get_text(&fields)}, error);
    tree->limit = limit;
    tree->changed = false;
    return sound;
}
