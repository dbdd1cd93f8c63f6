/* Shorthands for the tests of layouts. */
#pragma once

#include "tests/e2e/e2e.h"
#include "tests/layouts/rig.h"

/* MoldUDP64 framing with one kind of message, which `mold_packet` sends. */
#define MOLD_LAYOUT                                                                                                    \
    "layout feed bigEndian header 20 count u16 at 18 sequence u64 at 10 per message by text(10) at 0 as seq "          \
    "length u16 prefix type text(1) at 0 message \"T\" Tick (n u32) ignore \"S\"\n"

/* Pairs of hex digits, and ASCII between single quotes. Spaces between them mean nothing. */
struct text bytes_of(const char *written);

/* `count` Ticks from the sequence number `first`, each with its number plus `offset` as its `n`. */
struct text mold_packet(const char *session, uint64_t first, unsigned count, uint32_t offset);

/* For a file that declares a layout named `feed`. It lasts until the next call. */
struct rig *rig_for(const char *rdl);

#define SENSOR "layout feed bigEndian sequence u8 at 1 per packet by u8 at 0, source %s message Tick (n u8 at 2)"

enum {
    A,
    B
};

/* The `n` of each event, as in "1 2 3". */
const char *numbers_in(const char *transcript);

#define EXPECT_NEW(rig, line, packet, expected)                                                                        \
    cr_expect_str_eq(numbers_in(rig_receive(rig, (struct origin){1, 1, line}, packet)), expected)

/* Of one session, with no offset. */
struct text ticks(uint64_t first, unsigned count);
