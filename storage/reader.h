/* Reads stored notifications in the order they were committed.
 *
 * A position counts the notifications that the store has ever committed before that point. Retention by size deletes
 * the notifications of some rules before those of others, so whether a reader has lost any depends on which it wants.
 * A reader holds a copy of one block and nothing of RocksDB's, so it may stall for any time at no cost to others. One
 * thread owns a reader. */
#pragma once

#include "storage/store.h"

struct store_place {
    uint64_t position;
    uint64_t accepted; /* whoever is here knows that notifications before this position may be gone */
};

/* As `accepted`: whatever is gone by the time a reader is opened. */
#define STORE_ACCEPT_ALL UINT64_MAX

/* `wants` is also asked about notifications that are gone. Their records end after the rule's name. A zeroed filter
 * wants all. */
struct store_filter {
    bool (*wants)(const void *context, const struct stored_notification *notification);
    const void *context;
};

struct token store_token(const struct store *store, uint64_t position);
/* Fails with STORE_BAD_TOKEN. */
bool store_parse_place(struct store *store, struct text token, struct store_place *place, struct error *error);
/* Fails with STORE_EXPIRED when wanted notifications after the place are gone. */
bool store_check_kept(struct store *store, struct store_place place, struct store_filter filter, struct error *error);

/* Whether it is this store's token for a position that it has yet to reach. */
bool store_token_is_ahead(struct store *store, struct text token);

/* Says that somebody reads notifications as they are committed, which then holds for a second. */
void store_follow(struct store *store);
bool store_is_followed(const struct store *store);

/* Follows the store, and waits, for at most `timeout`, until there is a notification at `position`. */
bool store_wait(struct store *store, uint64_t position, nanos timeout);

struct store_reader;

struct store_reader *store_reader_open(struct store *store, struct store_place place, struct store_filter filter,
                                       struct error *error);
void store_reader_free(struct store_reader *reader);

/* These are after all that has been read or passed over. */
uint64_t store_reader_position(const struct store_reader *reader);
struct token store_reader_token(const struct store_reader *reader);
void store_reader_seek(struct store_reader *reader, uint64_t position);

enum store_read {
    STORE_READ_FAILED, /* with STORE_EXPIRED when retention has deleted what the reader wants */
    STORE_READ_PASSED, /* over one notification that is not wanted, or any number that are gone */
    STORE_READ_FOUND,
};

/* Moves on from a position that has been committed. What it finds borrows from the reader until the next call. */
enum store_read store_reader_next(struct store_reader *reader, struct stored_notification *notification,
                                  struct error *error);

/* Lets the reader go on with what is left. */
bool store_reader_accept_loss(struct store_reader *reader, struct error *error);
/* How many deleted notifications, wanted or not, it has passed over because of that since this was last called. */
uint64_t store_reader_take_missed(struct store_reader *reader);
