#include "base/bytes.h"
#include "base/fields.h"
#include "base/scope.h"

#include <criterion/criterion.h>

#define RECORD                                                                                                         \
    "\xac\x02"                                                                                                         \
    "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"                                                                         \
    "\x02hi"                                                                                                           \
    "\x03\x02\x01"                                                                                                     \
    "\x02\0\0\0\0\0\0\0ok"

static void write_record(struct buffer *out)
{
    bytes_put_varint(out, 300);
    bytes_put_varint(out, UINT64_MAX);
    bytes_put_text(out, TEXT("hi"));
    bytes_put_uint(out, 0x010203, 3);
    size_t opened = bytes_open_text64(out);
    buffer_add_string(out, "ok");
    bytes_close_text64(out, opened);
}

static bool read_record(struct byte_reader *in)
{
    return bytes_get_varint(in) == 300 && bytes_get_varint(in) == UINT64_MAX &&
           text_equal(bytes_get_text(in), TEXT("hi")) && bytes_get_uint(in, 3) == 0x010203 &&
           text_equal(bytes_get_text64(in), TEXT("ok"));
}

Test(bytes, a_record_has_exactly_these_bytes)
{
    struct buffer out = {0};
    write_record(&out);
    cr_assert(text_equal(buffer_text(&out), TEXT(RECORD)));
    struct byte_reader in = {TEXT(RECORD)};
    cr_assert(read_record(&in) && !in.failed && !in.rest.length);
    buffer_free(&out);
}

Test(bytes, a_varint_may_fill_a_fixed_buffer_but_not_pass_it)
{
    char room[2];
    struct buffer out = buffer_fixed(room, sizeof room);
    bytes_put_varint(&out, 300);
    cr_assert(!out.failed && out.length == 2);
    bytes_put_varint(&out, 0);
    cr_assert(out.failed && out.length == 2);
}

Test(bytes, a_record_cut_anywhere_fails_the_reader)
{
    for (size_t length = 0; length < sizeof RECORD - 1; length++) {
        struct byte_reader in = {{RECORD, length}};
        cr_assert(!read_record(&in) && in.failed && !in.rest.length, "cut at %zu", length);
    }
}

Test(bytes, a_failed_reader_gives_nothing_more)
{
    struct byte_reader endless = {TEXT("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01")};
    cr_assert(bytes_get_varint(&endless) == 0 && endless.failed);
    struct byte_reader varint = {TEXT(RECORD), .failed = true}, fixed = varint;
    cr_assert(bytes_get_varint(&varint) == 0 && !varint.rest.length);
    cr_assert(bytes_get_u64(&fixed) == 0 && !fixed.rest.length);
}

Test(bytes, a_list_of_fields_is_written_and_read_in_order)
{
    struct {
        uint8_t small;
        struct text name;
        int64_t time;
        bool flag;
    } written = {200, TEXT("ab"), -1, true}, read = {0};
    SCOPED(buffer) out = {0};
    PUT_FIELDS(&out, written.small, written.name, written.time, written.flag);
    cr_assert(text_equal(buffer_text(&out), TEXT("\xc8\1\2ab\xff\xff\xff\xff\xff\xff\xff\xff\xff\1\1")));
    struct byte_reader in = {buffer_text(&out)};
    cr_assert(GET_FIELDS(&in, read.small, read.name, read.time, read.flag));
    cr_assert(read.small == 200 && text_equal(read.name, written.name) && read.time == -1 && read.flag);
    cr_assert(!GET_FIELDS(&in, read.small) && !read.small);

    buffer_clear(&out);
    PUT_WORDS(&out, written.time, written.name);
    cr_assert(text_equal(buffer_text(&out), TEXT("\xff\xff\xff\xff\xff\xff\xff\xff\2\0\0\0\0\0\0\0ab")));
    in = (struct byte_reader){buffer_text(&out)};
    read.time = 0;
    cr_assert(GET_WORDS(&in, read.time, read.name) && read.time == -1 && text_equal(read.name, written.name));
}
