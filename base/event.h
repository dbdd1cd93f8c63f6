#include "base/events/event.h"
