#include "base/events/outage.h"
