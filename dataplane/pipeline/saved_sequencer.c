#include "dataplane/pipeline/saved_sequencer.h"

#include "base/events/value_bytes.h"
#include "codec/sequence_stream.h"

#include <inttypes.h>

/* It also covers the hashes of keys, layouts, messages and headers. */
#define FORMAT 1

_Static_assert(HASH_VERSION == 1 && SENDERS == 4, "the saved form depends on these");

static void put_pair(struct buffer *out, uint32_t high, uint32_t low)
{
    bytes_put_u64(out, (uint64_t)high << 32 | low);
}

static void put_run(struct buffer *out, const struct sequence_run *run, const struct gap_pool *pool,
                    const struct landmarks *landmarks)
{
    bytes_put_u64(out, run->next_number);
    bytes_put_u64(out, (uint64_t)run->next);
    bytes_put_u64(out, (uint64_t)run->floor);
    bytes_put_u64(out, run->gap_count);
    for (uint32_t place = run->newest_gap; place; place = pool->gaps[place].older) {
        bytes_put_u64(out, (uint64_t)pool->gaps[place].from);
        bytes_put_u64(out, (uint64_t)pool->gaps[place].to);
    }
    bytes_put_u64(out, (uint64_t)landmarks->due);
    bytes_put_u64(out, landmarks->layout_digest);
    bytes_put_u64(out, landmarks->count);
    for (const struct landmark *mark = landmarks->marks; mark < landmarks->marks + landmarks->count; mark++) {
        bytes_put_u64(out, (uint64_t)mark->position);
        bytes_put_u64(out, mark->message);
        put_pair(out, mark->headers[0], mark->headers[1]);
        put_pair(out, mark->headers[2], mark->headers[3]);
    }
}

static void put_stream(struct buffer *out, const struct stream *stream, const struct gap_pool *pool)
{
    bytes_put_u64(out, stream->key.feed);
    for (size_t i = 0; i < COUNT_OF(stream->key.words); i++)
        bytes_put_u64(out, stream->key.words[i]);
    bytes_put_u64(out, (uint64_t)stream->advanced_at);
    bytes_put_u64(out, (uint64_t)stream->opened_at);
    bytes_put_u64(out, stream->resumption);
    bytes_put_u64(out, (uint64_t)stream->resumed_next);
    bytes_put_u64(out, stream->sender_count);
    for (const struct sender *sender = stream->senders; sender < stream->senders + stream->sender_count; sender++) {
        put_pair(out, sender->origin.address, (uint32_t)sender->origin.port << 16 | sender->origin.listener);
        bytes_put_u64(out, (uint64_t)sender->heard_at);
        bytes_put_u64(out, sender->highest);
        bytes_put_u64(out, sender->standing);
    }
    put_run(out, &stream->run, pool, &stream->landmarks);
    bytes_put_u64(out, stream->has_previous);
    if (stream->has_previous)
        put_run(out, &stream->previous, pool, &stream->previous_landmarks);
}

void sequencer_save(const struct sequencer *sequencer, struct buffer *out)
{
    bytes_put_u64(out, FORMAT);
    bytes_put_u64(out, sequencer->is_resuming);
    bytes_put_u64(out, (uint64_t)sequencer->resumed_at);
    bytes_put_text64(out, (struct text){(const char *)sequencer->recent.bits,
                                        sequencer->recent.has_any ? sizeof sequencer->recent.bits : 0});
    size_t streams = bytes_open_text64(out);
    for (size_t place = 0; place < SEQUENCE_MAX_STREAMS; place++)
        if (sequencer->tags[place])
            put_stream(out, &sequencer->streams[place], &sequencer->pool);
    bytes_close_text64(out, streams);
}

static int64_t take_between(struct byte_reader *in, int64_t least, int64_t most)
{
    int64_t number = (int64_t)bytes_get_u64(in);
    in->failed |= number < least || number > most;
    return in->failed ? least : number;
}

static void take_pair(struct byte_reader *in, uint32_t *high, uint32_t *low)
{
    uint64_t pair = bytes_get_u64(in);
    *high = (uint32_t)(pair >> 32);
    *low = (uint32_t)pair;
}

static void take_gaps(struct byte_reader *in, struct sequence_run *run, struct gap_pool *pool)
{
    int64_t count = take_between(in, 0, GAP_POOL_SIZE - pool->used), below = run->next;
    for (uint32_t *link = &run->newest_gap; count-- && !in->failed;) {
        int64_t from = take_between(in, INT64_MIN, below), to = take_between(in, from, below);
        link = run_add_oldest_gap(run, pool, link, from, to);
        below = from;
    }
}

static void take_run(struct byte_reader *in, struct sequence_run *run, struct gap_pool *pool,
                     struct landmarks *landmarks)
{
    run->next_number = bytes_get_u64(in);
    run->next = take_between(in, 0, LAST_POSITION + LAST_POSITION / 2);
    run->floor = take_between(in, INT64_MIN, run->next + LAST_POSITION / 4);
    take_gaps(in, run, pool);
    landmarks->due = (int64_t)bytes_get_u64(in);
    landmarks->layout_digest = bytes_get_u64(in);
    /* When all are taken, none may be due. */
    landmarks->count = (uint32_t)take_between(in, 0, LANDMARKS - (landmarks->due != INT64_MAX));
    for (struct landmark *mark = landmarks->marks; mark < landmarks->marks + landmarks->count; mark++) {
        mark->position = take_between(in, 0, run->next);
        mark->message = (uint32_t)bytes_get_u64(in);
        take_pair(in, &mark->headers[0], &mark->headers[1]);
        take_pair(in, &mark->headers[2], &mark->headers[3]);
    }
}

static void take_sender(struct byte_reader *in, struct sender *sender)
{
    uint32_t address, rest;
    take_pair(in, &address, &rest);
    sender->origin = (struct origin){address, (uint16_t)(rest >> 16), (uint16_t)rest};
    sender->heard_at = (nanos)bytes_get_u64(in);
    sender->highest = bytes_get_u64(in);
    sender->standing = (enum standing)take_between(in, 0, IN_UNKNOWN_RUN);
}

static void take_stream(struct byte_reader *in, struct sequencer *sequencer)
{
    struct stream_key key = {bytes_get_u64(in)};
    for (size_t i = 0; i < COUNT_OF(key.words); i++)
        key.words[i] = bytes_get_u64(in);
    struct stream *stream = sequencer_add_stream(sequencer, &key);
    in->failed |= !stream;
    if (!stream)
        return;
    stream->advanced_at = (nanos)bytes_get_u64(in);
    stream->opened_at = (nanos)bytes_get_u64(in);
    stream->resumption = (enum resumption)take_between(in, 0, RESUMED_CONFIRMED);
    stream->resumed_next = (int64_t)bytes_get_u64(in);
    stream->sender_count = (uint32_t)take_between(in, 0, SENDERS);
    for (uint32_t i = 0; i < stream->sender_count; i++)
        take_sender(in, &stream->senders[i]);
    take_run(in, &stream->run, &sequencer->pool, &stream->landmarks);
    stream->has_previous = take_between(in, 0, 1);
    if (stream->has_previous)
        take_run(in, &stream->previous, &sequencer->pool, &stream->previous_landmarks);
}

bool sequencer_load(struct sequencer *sequencer, struct text saved, struct error *error)
{
    struct byte_reader in = {saved};
    uint64_t format = bytes_get_u64(&in);
    if (!in.failed && format != FORMAT)
        return error_set(error,
                         "the feeds' sequence numbers are saved in format %" PRIu64
                         ", and this release reads only %d; run the release that wrote them",
                         format, FORMAT);
    sequencer->is_resuming = take_between(&in, 0, 1);
    sequencer->resumed_at = (nanos)bytes_get_u64(&in);
    struct text recent = bytes_get_text64(&in);
    sequencer->recent.has_any = recent.length == sizeof sequencer->recent.bits;
    if (sequencer->recent.has_any)
        memcpy(sequencer->recent.bits, recent.data, recent.length);
    struct byte_reader streams = {bytes_get_text64(&in)};
    while (streams.rest.length && !streams.failed)
        take_stream(&streams, sequencer);
    bool sound = !in.failed && !in.rest.length && !streams.failed && (sequencer->recent.has_any || !recent.length);
    return sound || error_set(error, "the feeds' saved sequence numbers are damaged");
}
