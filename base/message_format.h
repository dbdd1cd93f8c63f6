#include "base/events/message_format.h"
