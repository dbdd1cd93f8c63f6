#include "dataplane/link/meters.h"

#define DECADE(start) (start), (start)*3 / 2, (start)*2, (start)*3, (start)*5, (start)*7

const nanos latency_bounds[LATENCY_BOUNDS] = {
    DECADE(MICROSECOND),
    DECADE(10 * MICROSECOND),
    DECADE(100 * MICROSECOND),
    DECADE(MILLISECOND),
    DECADE(10 * MILLISECOND),
    DECADE(100 * MILLISECOND),
    DECADE(SECOND),
    10 * SECOND,
};

unsigned latency_bucket(nanos latency)
{
    unsigned low = 0, high = LATENCY_BOUNDS;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (latency > latency_bounds[middle])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
