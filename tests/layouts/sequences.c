#include "tests/layouts/support.h"

Test(sequences, a_copy_fills_gaps_however_it_is_packed)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    EXPECT_NEW(rig, A, ticks(1, 2), "1 2");
    EXPECT_NEW(rig, B, ticks(1, 1), "");
    EXPECT_NEW(rig, A, ticks(4, 1), "4");
    EXPECT_NEW(rig, A, ticks(7, 2), "7 8");
    EXPECT_NEW(rig, B, ticks(2, 9), "3 5 6 9 10");
    cr_expect(strstr(rig->transcript.data, "\"seq\":5,\"n\":5"));
    EXPECT_NEW(rig, A, ticks(3, 8), "");
    cr_expect(rig->counts.sequence_gaps == 2 && rig->counts.sequence_missed == 3);
    cr_expect(rig->counts.sequence_recovered == 3 && rig->counts.sequence_duplicates == 13);
}

Test(sequences, heartbeats_show_a_loss_at_the_end)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    EXPECT_NEW(rig, A, ticks(1, 0), "");
    EXPECT_NEW(rig, A, ticks(1, 1), "1");
    EXPECT_NEW(rig, A, ticks(4, 0), "");
    EXPECT_NEW(rig, B, ticks(1, 0), "");
    cr_expect_str_eq(rig_receive(rig, (struct origin){1}, bytes_of("'ONE       ' 0000000000000005 ffff")), "");
    cr_expect_eq(rig->counts.sequence_missed, 3);
    EXPECT_NEW(rig, B, ticks(1, 4), "2 3 4");
}

Test(sequences, a_damaged_datagram_leaves_its_numbers_to_the_copy)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    struct text whole = ticks(1, 3);
    EXPECT_NEW(rig, A, ((struct text){whole.data, whole.length - 1}), "");
    EXPECT_NEW(rig, B, whole, "1 2 3");
}

Test(sequences, sessions_and_feeds_are_numbered_apart)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    EXPECT_NEW(rig, A, mold_packet("SESSION001", 50, 1, 0), "50");
    EXPECT_NEW(rig, A, mold_packet("SESSION002", 50, 1, 0), "50");
    EXPECT_NEW(rig, B, mold_packet("SESSION001", 49, 3, 0), "49 51");
    EXPECT_NEW(rig, RIG_OTHER_FEED, mold_packet("SESSION001", 50, 1, 0), "50");
    cr_expect(!rig->counts.sequence_gaps && !rig->counts.sequence_recovered && !rig->counts.sequence_restarts);
}

Test(sequences, one_burst_may_mix_sessions)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    const char *sessions[] = {"SESSION001", "SESSION002", "XESSION002", "SESSION001", "SESSION001", "SESSION001"};
    const unsigned numbers[] = {1, 1, 1, 1, 2, 2}, repeats[] = {0, 0, 0, REPEATS_ALL, 0, REPEATS_ALL};
    struct datagram burst[COUNT_OF(sessions)];
    for (size_t i = 0; i < COUNT_OF(burst); i++) {
        struct text packet = mold_packet(sessions[i], numbers[i], 1, 0);
        burst[i] = (struct datagram){packet.data, (uint32_t)packet.length, {1}};
    }
    sequencer_judge(rig->sequencer, &(struct layout_finder){rig->catalog, &rig->formats}, burst, COUNT_OF(burst), 0,
                    &rig->arena, &rig->counts);
    for (size_t i = 0; i < COUNT_OF(burst); i++)
        cr_expect_eq(burst[i].repeats, repeats[i], "datagram %zu", i);
}

Test(sequences, another_message_with_an_old_number_is_a_restart)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    for (unsigned number = 1; number <= 100; number++)
        rig_receive(rig, (struct origin){1, 1, A}, ticks(number, 1));
    EXPECT_NEW(rig, A, mold_packet("ONE", 1, 2, 1000), "1001 1002");
    EXPECT_NEW(rig, B, ticks(99, 3), "101");
    EXPECT_NEW(rig, B, mold_packet("ONE", 1, 3, 1000), "1003");
    cr_expect(rig->counts.sequence_restarts == 1 && !rig->counts.sequence_gaps);
}

#define BOOTING "layout feed bigEndian header 3 (boot u8 at 1, sent u8) sequence u8 at 0 per packet message Tick (n u8)"

static unsigned events_from(struct rig *rig, struct origin origin, unsigned number, unsigned boot, unsigned sent,
                            unsigned n)
{
    return *rig_receive(rig, origin, bytes_of(e2e_format("%02x %02x %02x %02x", number, boot, sent, n))) != 0;
}

/* Both lines bring `before` packets, and then `after` more from a reboot, which shows in the header or the message. */
static void expect_each_once(unsigned before, unsigned after, unsigned lag, bool in_header, bool stamped)
{
    struct rig *rig = rig_for(BOOTING);
    unsigned matches[64] = {0}, total = before + after;
    for (unsigned step = 0; step < total + lag; step++) {
        for (unsigned line = A; line <= B; line++) {
            unsigned i = step - line * lag, boot = i >= before;
            if (i < total)
                matches[i] += events_from(rig, (struct origin){1, 1, line}, 1 + i - boot * before, in_header * boot,
                                          stamped * line, in_header ? 0 : i);
        }
    }
    for (unsigned i = 0; i < total; i++)
        cr_assert_eq(matches[i], 1, "packet %u of %u + %u, lag %u: %u matches", i, before, after, lag, matches[i]);
    cr_assert(rig->counts.sequence_restarts == 1 && !rig->counts.sequence_gaps);
}

static void expect_each_once_at_any_lag(bool in_header, bool stamped)
{
    const unsigned lengths[][2] = {{6, 8}, {1, 5}, {2, 2}, {12, 3}, {10, 30}};
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        for (unsigned lag = 0; lag <= (stamped ? lengths[i][0] - 1 : 13); lag++)
            expect_each_once(lengths[i][0], lengths[i][1], lag, in_header, stamped);
}

Test(sequences, a_line_that_lags_a_restart_doubles_nothing)
{
    expect_each_once_at_any_lag(false, false);
    expect_each_once_at_any_lag(false, true);
}

Test(sequences, a_reboot_that_shows_only_in_the_header_loses_nothing)
{
    expect_each_once_at_any_lag(true, false);
    expect_each_once_at_any_lag(true, true);
}

Test(sequences, a_lagging_line_may_be_out_of_order_and_fill_both_runs)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    EXPECT_NEW(rig, A, ticks(1, 5), "1 2 3 4 5");
    EXPECT_NEW(rig, B, ticks(1, 4), "");
    EXPECT_NEW(rig, A, mold_packet("ONE", 1, 5, 100), "101 102 103 104 105");
    EXPECT_NEW(rig, B, ticks(6, 1), "6");
    EXPECT_NEW(rig, B, ticks(5, 1), "");
    EXPECT_NEW(rig, B, ticks(7, 1), "7");
    EXPECT_NEW(rig, B, mold_packet("ONE", 2, 5, 100), "106");
    EXPECT_NEW(rig, A, mold_packet("ONE", 6, 2, 100), "107");
    cr_expect_eq(rig->counts.sequence_restarts, 1);
}

Test(sequences, a_reboot_is_seen_on_the_slower_line_and_from_a_new_port)
{
    struct rig *rig = rig_for(BOOTING);
    cr_expect(events_from(rig, (struct origin){1, 1, A}, 1, 0, 0, 0));
    cr_expect(!events_from(rig, (struct origin){1, 1, B}, 1, 0, 1, 0));
    cr_expect(!events_from(rig, (struct origin){1, 1, B}, 1, 0, 1, 0));
    cr_expect(!events_from(rig, (struct origin){1, 2, B}, 1, 0, 2, 0));
    cr_expect(events_from(rig, (struct origin){1, 1, B}, 1, 1, 1, 0));
    rig->now += 5 * SECOND;
    cr_expect(events_from(rig, (struct origin){1, 3, B}, 1, 2, 1, 0));
}

Test(sequences, a_sender_may_pack_its_messages_anew)
{
    struct rig *rig = rig_for("layout feed bigEndian header 2 (first u8, total u8) sequence u8 at 0 per message "
                              "count u8 at 1 length u8 prefix type u8 at 0 ignore 9 message 1, 2, 3 Tick (n u8 at 0)");
    EXPECT_NEW(rig, A, bytes_of("01 01 0101"), "1");
    EXPECT_NEW(rig, A, bytes_of("02 01 0102"), "2");
    EXPECT_NEW(rig, A, bytes_of("01 03 0101 0102 0103"), "3");
}

Test(sequences, a_stream_joined_midway_restarts_from_one)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    EXPECT_NEW(rig, A, ticks(3, 2), "3 4");
    rig->now += 60 * SECOND;
    EXPECT_NEW(rig, A, ticks(1, 5), "1 2 3 4 5");
    EXPECT_NEW(rig, B, ticks(1, 5), "");
    EXPECT_NEW(rig, A, ticks(UINT64_MAX / 4, 1), "4294967295");
    cr_expect_eq(rig->counts.sequence_restarts, 2);
}

Test(sequences, narrow_numbers_wrap_for_each_device)
{
    struct rig *rig = rig_for(e2e_format(SENSOR, ""));
    for (unsigned number = 0; number < 700; number++) {
        for (unsigned device = 0; device < 2; device++) {
            struct text packet = bytes_of(e2e_format("%02x %02x %02x", device, number % 256, number / 7));
            EXPECT_NEW(rig, A, packet, e2e_format("%u", number / 7));
            EXPECT_NEW(rig, B, packet, "");
            cr_assert(*rig_receive(rig, (struct origin){2, 1, A}, packet));
        }
    }
    cr_expect(!rig->counts.sequence_gaps && !rig->counts.sequence_restarts);
}

Test(sequences, reset_after_finds_a_restart_that_repeats_itself)
{
    struct rig *rig = rig_for(e2e_format(SENSOR, "reset after 2s"));
    EXPECT_NEW(rig, A, bytes_of("01 00 09"), "9");
    EXPECT_NEW(rig, A, bytes_of("01 01 09"), "9");
    rig->now += 2 * SECOND - 1;
    EXPECT_NEW(rig, A, bytes_of("01 00 09"), "");
    rig->now++;
    EXPECT_NEW(rig, A, bytes_of("01 00 09"), "9");
    EXPECT_NEW(rig, A, bytes_of("01 01 09"), "9");
}

Test(sequences, a_copy_for_a_forgotten_gap_is_counted_as_a_drop)
{
    struct rig *rig = rig_for(MOLD_LAYOUT);
    const unsigned last = 4 * SEQUENCE_MAX_GAPS + 11;
    for (unsigned number = 1; number <= last; number += 2)
        rig_receive(rig, (struct origin){1, 1, A}, ticks(number, 1));
    EXPECT_NEW(rig, B, ticks(10, 1), "");
    cr_expect(rig->counts.sequence_too_old == 1 && !rig->counts.sequence_duplicates);
    unsigned oldest_kept = last + 1 - 2 * SEQUENCE_MAX_GAPS;
    EXPECT_NEW(rig, B, ticks(oldest_kept, 1), e2e_format("%u", oldest_kept));
}

Test(sequences, streams_past_the_limit_push_out_others_and_lose_nothing)
{
    struct rig *rig = rig_for("layout feed littleEndian sequence u8 at 4 per packet by u32 at 0 message Tick ()");
    struct layout_finder finder = {rig->catalog, &rig->formats};
    bool all_new = true;
    for (uint32_t device = 0; device <= SEQUENCE_MAX_STREAMS; device++) {
        struct datagram datagram = {(const char *)(uint32_t[]){device, 0}, 5, {1}};
        sequencer_judge(rig->sequencer, &finder, &datagram, 1, device, &rig->arena, &rig->counts);
        all_new &= !datagram.repeats;
    }
    cr_expect(all_new && rig->counts.sequence_streams_forgotten);
}

Test(sequences, each_number_comes_once_in_any_order)
{
    enum {
        NUMBERS = 400
    };
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct rig *rig = rig_for(MOLD_LAYOUT);
        bool seen[NUMBERS + 100] = {0};
        for (uint64_t i = 0; i < 200; i++) {
            uint64_t chance = hash_combine(seed, i);
            unsigned first = 1 + (chance >> 8) % NUMBERS, count = (chance >> 32) % (seed % 4 ? 6 : 90);
            const char *expected = "";
            for (unsigned n = first; n < first + count; seen[n++] = true)
                expected = seen[n] ? expected : e2e_format("%s%s%u", expected, *expected ? " " : "", n);
            EXPECT_NEW(rig, chance & 1, ticks(first, count), expected);
        }
    }
}

Test(sequences, the_destinations_in_a_capture_are_lines)
{
    const char *written = "a1b2c3d4 0002 0004 00000000 00000000 0000ffff 00000065";
    for (unsigned i = 0; i < 8; i++) {
        unsigned line = i % 2, number = 1 + i / 2 % 2, boot = i / 4;
        written = e2e_format("%s 00000001 00000000 00000020 00000020 4500 0020 0000 0000 4011 0000 7f000001 ef0101%02x "
                             "1000 2000 000c 0000 %02x %02x %02x %02x",
                             written, 1 + line, number, boot, line, number);
    }
    struct text capture = bytes_of(written);
    const char *rules = e2e_write("rules.rdl", BOOTING " rule all onEvent Tick t getData t.n");
    const char *path = e2e_path("lines.pcap");
    FILE *file = fopen(path, "w");
    cr_assert(file && fwrite(capture.data, capture.length, 1, file) == 1 && fclose(file) == 0);
    struct run run = e2e_run(ARGS(e2e_program("trawlctl"), "run", rules, path, "--format", "feed"), NULL);
    cr_expect_eq(json_array_size(e2e_json_lines(run.out)), 4, "%s%s", run.out, run.err);
}
