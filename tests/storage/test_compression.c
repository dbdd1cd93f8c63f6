#include "storage/compression.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define BLOCK (128 * KIB)

/* Runs of 16 bytes, each of which begins with `noise` random ones. */
static struct text make_block(char *bytes, size_t noise)
{
    memset(bytes, 'x', BLOCK);
    for (size_t at = 0; at < BLOCK; at += 16)
        arc4random_buf(bytes + at, noise);
    return (struct text){bytes, BLOCK};
}

static size_t count_compressed(struct compression_budget *budget, struct text block, size_t times, nanos now)
{
    static char expanded[BLOCK];
    struct buffer out = {0};
    size_t count = 0;
    for (size_t i = 0; i < times; i++, buffer_clear(&out)) {
        if (!block_compress(budget, block, now, &out)) {
            cr_assert_eq(out.length, 0);
            continue;
        }
        count++;
        cr_assert_lt(out.length, block.length);
        cr_assert(block_expand(buffer_text(&out), expanded, block.length));
        cr_assert_arr_eq(expanded, block.data, block.length);
        cr_assert_not(block_expand(buffer_text(&out), expanded, block.length - 1));
        cr_assert_not(block_expand((struct text){out.data, out.length - 1}, expanded, block.length));
    }
    buffer_free(&out);
    return count;
}

Test(compression, a_flood_is_compressed_only_where_that_pays)
{
    static char bytes[BLOCK];
    struct compression_budget budget = {0};
    cr_assert_eq(count_compressed(&budget, make_block(bytes, 7), 40, SECOND), 16);
    cr_assert_eq(count_compressed(&budget, make_block(bytes, 1), 40, SECOND), 40);
    cr_assert_eq(count_compressed(&budget, make_block(bytes, 7), 1, 2 * SECOND), 1);
    cr_assert_eq(count_compressed(&budget, make_block(bytes, 16), 1, 3 * SECOND), 0);
    cr_assert_eq(count_compressed(&budget, TEXT(""), 1, 4 * SECOND), 0);
}
