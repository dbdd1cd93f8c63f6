#include "matcher/rete/transfer_bytes.h"
