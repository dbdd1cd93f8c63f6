/* Earlier names for base/value_bytes.h. */
#pragma once

#include "base/value_bytes.h"

#define put_number bytes_put_u64
#define take_number bytes_get_u64
#define put_text bytes_put_text64
#define take_text bytes_get_text64
#define put_value bytes_put_value
#define take_value bytes_get_value
#define put_event_id bytes_put_event_id
#define take_event_id bytes_get_event_id
#define take_memory bytes_allocate
#define open_text bytes_open_text64
#define close_text bytes_close_text64
