#include "base/events/fixed_layout.h"
