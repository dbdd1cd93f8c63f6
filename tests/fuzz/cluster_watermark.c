/* A node's watermark. One that is accepted can be written again. */
#include "ctl/cluster/watermarks.h"
#include "tests/fuzz/cluster_rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct watermark_message message;
    struct buffer first = {0}, second = {0};
    if (!watermark_message_read((struct text){(const char *)data, size}, &message))
        return 0;
    watermark_message_write(&first, &message);
    require(watermark_message_read(buffer_text(&first), &message));
    watermark_message_write(&second, &message);
    require_same(&first, &second);
    return 0;
}
