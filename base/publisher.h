#include "base/events/publisher.h"
