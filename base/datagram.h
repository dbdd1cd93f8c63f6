#include "base/events/datagram.h"
