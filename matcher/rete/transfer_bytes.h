/* The numbers, texts and values that exported state is made of. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/event.h"

void put_number(struct buffer *out, uint64_t number);
void put_text(struct buffer *out, struct text text);
void put_value(struct buffer *out, const struct value *value);
void put_event_id(struct buffer *out, const struct event_id *id);

/* What is written between these two becomes one text. */
size_t open_text(struct buffer *out);
void close_text(struct buffer *out, size_t opened);

/* On bad input it sets `failed`, and from then on gives zeros and has nothing left. */
struct byte_reader {
    struct text rest;
    struct arena *arena; /* for lists and objects; strings stay where they are */
    bool failed;
    unsigned format; /* of the whole, for the parts that differ between formats */
};

uint64_t take_number(struct byte_reader *in);
struct text take_text(struct byte_reader *in);
struct value take_value(struct byte_reader *in);
struct event_id take_event_id(struct byte_reader *in);
void *take_memory(struct byte_reader *in, size_t size);
