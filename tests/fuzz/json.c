/* JSON values and events. */
#include "tests/codec/properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {(const char *)data, size};
    require(check_json(input));
    require(check_decoding(input));
    require(check_decoding_as("type=T,records=a.r", input));
    return 0;
}
