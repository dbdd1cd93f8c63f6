#include "base/events/rule_id.h"
