#include "base/events/catalog.h"
