#include "base/events/value_bytes.h"
