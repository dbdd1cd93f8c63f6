/* How a data folder is laid out. */
#pragma once

#define STORE_FORMAT 3
#define STORE_FOLDER "store"
/* An empty file in the store's folder: it came from a backup, and has not been opened since. */
#define STORE_RESTORED_FILE "TRAWL_RESTORED"
