#include "base/events/watermark_settings.h"
