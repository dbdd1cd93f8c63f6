#include "base/events/control_message.h"
