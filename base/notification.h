#include "base/events/notification.h"
