/* Tells the repeats in captures of a layout with a sequence number, as the appliance does. One may serve several
 * inputs, so that the numbers run on from file to file. */
#pragma once

#include "codec/sequencer.h"
#include "ctl/input/types.h"

struct repeats {
    struct sequence_counts counts;
    struct sequencer *sequencer;
    struct listener_formats formats;
    uint64_t destinations[MAX_LISTENERS]; /* that each listener stands for */
    struct arena copy;
};

struct repeats *repeats_create(const struct message_format *format, struct error *error);
void repeats_free(struct repeats *repeats);

/* The record's message, with its repeats marked. It lasts until the next call. */
struct datagram repeats_mark(struct repeats *repeats, const struct catalog *catalog, const struct input_record *record);
