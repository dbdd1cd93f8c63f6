#include "tests/layouts/rig.h"

#include "codec/decode.h"

#include "codec/json.h"
#include "dataplane/pipeline/saved_sequencer.h"

#include <stdio.h>
#include <stdlib.h>

static void insist(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "not so: %s\n", what);
    abort();
}

void rig_open(struct rig *rig, const struct catalog *catalog, struct text layout)
{
    struct error error;
    *rig = (struct rig){catalog, {RIG_OTHER_FEED + 1}, sequencer_create(&error), sequencer_create(&error)};
    insist(rig->sequencer && rig->follower && arena_init(&rig->arena, GIB, &error), "there is memory");
    for (unsigned i = 0; i < rig->formats.count; i++) {
        rig->formats.of[i] = (struct message_format){FORMAT_LAYOUT, .feed = i == RIG_OTHER_FEED};
        memcpy(rig->formats.of[i].layout, layout.data, layout.length);
    }
}

static void compare_follower(const struct rig *rig)
{
    if (!rig->sequencer || rig->log_is_partial)
        return;
    struct buffer judged = {0}, followed = {0};
    sequencer_save(rig->sequencer, &judged);
    sequencer_save(rig->follower, &followed);
    insist(text_equal(buffer_text(&judged), buffer_text(&followed)), "the log leads to the same state");
    buffer_free(&judged);
    buffer_free(&followed);
}

static void replace(struct sequencer **sequencer, struct text saved)
{
    struct error error;
    sequencer_free(*sequencer);
    *sequencer = sequencer_create(&error);
    insist(*sequencer && sequencer_load(*sequencer, saved, &error), "the saved state loads");
}

void rig_restart(struct rig *rig, nanos down_time)
{
    compare_follower(rig);
    for (size_t at = 0, size; at < rig->log.length; at += sizeof size + size) {
        struct datagram logged;
        memcpy(&size, rig->log.data + at, sizeof size);
        datagrams_unpack((struct text){rig->log.data + at + sizeof size, size}, &logged, 1);
        sequencer_note_recent(rig->follower, &(struct layout_finder){rig->catalog, &rig->formats}, &logged);
    }
    sequencer_resume(rig->follower);
    struct buffer saved = {0};
    sequencer_save(rig->follower, &saved);
    replace(&rig->sequencer, buffer_text(&saved));
    replace(&rig->follower, buffer_text(&saved));
    buffer_free(&saved);
    rig->counts = (struct sequence_counts){0};
    rig->log_is_partial = false;
    rig->now += down_time;
}

void rig_close(struct rig *rig)
{
    compare_follower(rig);
    sequencer_free(rig->sequencer);
    sequencer_free(rig->follower);
    buffer_free(&rig->log);
    arena_destroy(&rig->arena);
    buffer_free(&rig->transcript);
}

static void write_event(struct buffer *out, const struct event *event)
{
    json_write_event(out, event);
    buffer_add_char(out, '\n');
}

static void decode_carefully(struct rig *rig, const struct datagram *datagram)
{
    struct decoder decoder = {.catalog = rig->catalog, .arena = &rig->arena};
    decoder_set_format(&decoder, &rig->formats.of[datagram->origin.listener]);
    decoder_start_datagram(&decoder, datagram);
    struct event event;
    struct error error;
    for (enum decode_result result; (result = decoder_next(&decoder, &event, &error)) != DECODE_END;) {
        if (result == DECODE_EVENT)
            write_event(&rig->transcript, &event);
        else
            buffer_printf(&rig->transcript, "%s: %s\n", reject_reason_name(error.code), error.message);
    }
    rig->ignored += decoder.ignored_count;
}

static void compare_quick_way(struct rig *rig, const struct datagram *datagram, uint64_t ignored)
{
    struct event *events = arena_alloc(&rig->arena, MESSAGE_MAX_EVENTS * sizeof *events);
    struct fixed_yield yield;
    struct layout_finder finder = {rig->catalog, &rig->formats};
    if (!events || !fixed_decode_run(&finder, &(struct decoder){.arena = &rig->arena}, datagram, 1, 1, events, &yield))
        return;
    struct buffer quick = {0};
    for (size_t i = 0; i < yield.events; i++)
        write_event(&quick, &events[i]);
    insist(text_equal(buffer_text(&quick), buffer_text(&rig->transcript)) && yield.ignored == ignored,
           "both decoders give the same");
    buffer_free(&quick);
}

/* Exactly as large, so that a sanitizer sees any read past it. */
static char *copy_exactly(const char *bytes, size_t length)
{
    char *copy = malloc(GREATER(length, 1));
    insist(copy, "there is memory");
    return length ? memcpy(copy, bytes, length) : copy;
}

const char *rig_receive(struct rig *rig, struct origin origin, struct text bytes)
{
    char *received = copy_exactly(bytes.data, bytes.length);
    struct datagram datagram = {received, (uint32_t)bytes.length, origin}, logged;
    arena_rewind(&rig->arena, 0);
    buffer_clear(&rig->transcript);
    sequencer_judge(rig->sequencer, &(struct layout_finder){rig->catalog, &rig->formats}, &datagram, 1, rig->now,
                    &rig->arena, &rig->counts);
    size_t room = bytes.length + bytes.length / 8 + DATAGRAM_PACKING_BYTES;
    char *packed = arena_alloc(&rig->arena, room);
    size_t size = datagrams_pack(packed, &datagram, 1);
    char *log = copy_exactly(packed, size);
    insist(size <= room && datagrams_unpack((struct text){log, size}, &logged, 1) &&
               origin_equal(logged.origin, origin),
           "the datagram comes back from the log");
    if (!rig->skips_logging) {
        sequencer_follow(rig->follower, &(struct layout_finder){rig->catalog, &rig->formats}, &logged, 1, rig->now,
                         &rig->arena);
        buffer_add(&rig->log, &size, sizeof size);
        buffer_add(&rig->log, log, size);
    }
    rig->log_is_partial |= rig->skips_logging;
    uint64_t ignored = rig->ignored;
    decode_carefully(rig, &logged);
    compare_quick_way(rig, &datagram, rig->ignored - ignored);
    free(received);
    free(log);
    return buffer_string(&rig->transcript);
}
