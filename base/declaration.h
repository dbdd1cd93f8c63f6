#include "base/events/declaration.h"
