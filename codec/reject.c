#include "codec/reject.h"

#include "base/macros.h"

#include <stddef.h>

const char *reject_reason_name(enum reject_reason reason)
{
    static const char *const names[] = {
#define X(upper, lower) #lower,
        REJECT_REASONS(X)
#undef X
    };
    return (size_t)reason < COUNT_OF(names) ? names[reason] : "unknown";
}
