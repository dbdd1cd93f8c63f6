#include "base/events/match_record.h"
