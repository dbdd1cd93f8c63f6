/* What the store's own files share. */
#pragma once

#include "base/bytes.h"
#include "base/fields.h"
#include "base/scope.h"
#include "base/table.h"
#include "base/thread.h"
#include "base/vector.h"
#include "storage/compression.h"
#include "storage/event_types.h"
#include "storage/sync_mark.h"
#include "storage/types.h"
#include "storage/wal_cache.h"
#include "storage/writes.h"

#include <endian.h>
#include <pthread.h>
#include <rocksdb/c.h>

/* The first byte of a key in the default column family. */
enum key_kind {
    KEY_TABLE_BASE = 'B',
    KEY_RULE_COUNT = 'C',
    KEY_TABLE_EDIT = 'E',
    KEY_RULE_FLAG = 'F',
    KEY_TABLE_PART = 'P',
    KEY_RESTORATION = 'R',
    KEY_REPLICA = 'N',
    KEY_SOURCE_MARK = 'O',
    KEY_CHANNELS = 'T',
    KEY_CATALOG = 'c',
    KEY_CURSOR = 'd',
    KEY_EPOCH = 'e',
    KEY_FORMER_NAME = 'f',
    KEY_CATALOG_MARK = 'g',
    KEY_FORMER_RULES = 'h',
    KEY_IDENTITY = 'i',
    KEY_SEED = 'j',
    KEY_CHECKPOINT = 'k',
    KEY_LOG = 'l',
    KEY_SPARSE = 'm',
    KEY_NUMBER = 'n',
    KEY_REPLY = 'o',
    KEY_PUBLISHER = 'p',
    KEY_STATE_PART = 'q',
    KEY_RULE = 'r',
    KEY_SUBSCRIPTION = 's',
    KEY_FAILED_MATCH = 'u',
    KEY_LOSS = 'v',
    KEY_PRUNED = 'w',
    KEY_BLOCK_ENTRY = 'x',
    KEY_BLOCK = 'b', /* in the family of notifications or of events, numbered by the position after its last one */
};

struct key {
    char bytes[9];
};

static inline struct key key_of(enum key_kind kind, uint64_t number)
{
    struct key key = {{(char)kind}};
    number = htobe64(number);
    memcpy(key.bytes + 1, &number, sizeof number);
    return key;
}

static inline struct text key_text(const struct key *key)
{
    return (struct text){key->bytes, sizeof key->bytes};
}

static inline uint64_t key_number(const char *bytes)
{
    return __builtin_bswap64(le_load(bytes + 1, sizeof(uint64_t)));
}

/* A place in the run of all notifications: how many came before it, and their bytes. */
struct log_point {
    uint64_t position, offset;
};

/* A run of notifications: all that are kept, or one block. */
struct log_span {
    struct log_point first, end;
    nanos committed; /* wall time of the latest block; never goes back */
};

/* The sparse run: the notifications before the first block that retention has kept, each under a key of its own. */
struct sparse_span {
    uint64_t start; /* nothing before this position is kept */
    uint64_t count, bytes;
};

#define SPARSE_SPAN_KEY key_of(KEY_LOG, 2)

/* A notification of the sparse run, or the last that retention by size has deleted of a rule, cut after its name. */
struct sparse_record {
    uint64_t until; /* the position after it */
    nanos committed;
    struct text notification;
};

/* What a batch of retention's does to the log, unless that no longer starts at `was_first`. */
struct batch_expiry {
    bool is_set;
    uint64_t was_first;
    struct log_point first;
    struct sparse_span was_sparse, sparse;
};

/* Many notifications under one key. A block that was lost, and that salvage has made good, has no records. */
struct block {
    struct log_span span;
    struct text records;
};

/* A block of the event log (event_blocks.h). */
struct block_entry {
    uint64_t first, end, bytes;
    nanos committed; /* wall time; never goes back */
    nanos earliest, latest;
    nanos latest_so_far; /* in this block or any before it */
    uint32_t epoch;
    uint8_t node;
    bool after_gap; /* only format 1 sets it; bursts say the same */
};

/* The event log as a whole. */
struct event_state {
    uint64_t first, end, bytes, floor;
    nanos committed, latest, expired_until;

    /* Not stored. */
    uint32_t epoch;
    uint64_t epoch_first;
};

/* What a batch holds for the event log. */
struct batch_events {
    struct buffer bursts;
    VECTOR(struct block_entry) blocks; /* with positions from 0 */
    nanos previous_arrival;            /* in the last block */
    uint64_t events;
    bool is_cut;
    struct cut cut;

    bool has_floor;
    uint64_t floor;
    bool pruned; /* it has rewritten blocks from `pruned_from` on, with this many bytes fewer */
    uint64_t pruned_from, pruned_bytes;
};

struct store_batch {
    struct store *store;
    struct buffer writes; /* see writes.h */
    struct buffer scratch;
    struct buffer records;    /* of notifications, which wait for their positions */
    struct buffer block_ends; /* `struct log_point`s within `records`, one for each full block */
    size_t block_start;       /* where in `records` the open block begins */
    uint64_t notification_count;
    uint64_t skip_to; /* see `replica_skip_to` */
    struct batch_expiry expiry;
    struct batch_events events;
    bool uses_reserve, out_of_memory;

    /* The writer's. */
    struct store_batch *next;
    size_t queued_bytes;
    bool awaited, is_being_placed, done, written;
    struct error error;
};

/* A restored store gives out positions again that its original had used for other things. Tokens past these positions
 * therefore carry a new identity, so that the original's are refused rather than misread. */
struct restoration {
    uint32_t identity;
    uint64_t notifications, events;
};

/* See rule_counts.h. */
struct rule_counts {
    pthread_mutex_t lock;
    struct table by_rule;
    VECTOR(uint64_t) unsaved; /* rule ids */
    nanos saved_at;
    bool lacks_position;
    uint64_t additions, saving_additions, saved_additions; /* calls of `store_add_rule_count` */
};

struct store {
    struct store_options options;
    char *path;
    int folder; /* open and locked */
    rocksdb_t *db;
    rocksdb_column_family_handle_t *main_family, *log_family, *event_family;
    rocksdb_readoptions_t *reading;
    rocksdb_writeoptions_t *writing;
    uint32_t identity;
    VECTOR(struct restoration) restorations; /* oldest first; fixed once the store is open */

    struct compression_budget compression;
    struct rule_counts rule_counts;
    _Atomic nanos followed_until; /* see `store_follow` */
    struct retention *retention;
    struct sync_mark sync_mark; /* the writer's, as are the next two */
    struct wal_cache wal_cache;
    rocksdb_writebatch_t *writes;
    struct thread writer;
    struct store_batch *parked; /* the writer's: cuts and notifications that found the disk full, oldest first */
    pthread_mutex_t lock;       /* guards all below */
    pthread_cond_t work, progress;
    bool holds_ended_epoch; /* some of the parked cuts are of a dataplane that has gone */
    struct store_batch *queue, **queue_end;
    size_t queued_bytes, queued_event_bytes; /* the first leaves out the second */
    uint64_t submitted, finished;            /* batches */
    uint64_t retries_asked, retries_made;    /* of what is parked; only the writer changes the second */
    bool closing;
    nanos trim_time;           /* not 0 while `store_trim` waits */
    struct log_span log;       /* as far as it is on disk; only the writer changes it */
    struct sparse_span sparse; /* likewise */
    struct event_state events; /* likewise */
    struct error cut_failure;  /* why cuts are not being written; the message is empty while they are */
    struct store_stats stats;
    struct buffer spare_records, spare_bursts; /* empty, from a batch that has been written */
};

/* Turns RocksDB's message, if there is one, into an error, and frees it. */
bool store_check(char *failure, const char *doing, struct error *error);
bool store_damaged(const char *what, struct error *error);

/* Replaces the contents of `out` with the value in the default family; it is left empty when there is none. */
bool store_get(struct store *store, struct key key, struct buffer *out, struct error *error);
/* Leaves `number` alone when there is none. */
bool store_get_counter(struct store *store, struct key key, uint64_t *number, struct error *error);
/* Puts `batch->scratch` under the key, and clears it. */
void store_put_scratch(struct store_batch *batch, struct key key);
#define PUT_RECORD(batch, key, ...) (PUT_FIELDS(&(batch)->scratch, __VA_ARGS__), store_put_scratch(batch, key))
void store_delete_key(struct store_batch *batch, struct key key);

/* Goes through the records of one kind, in order of id. */
struct scan {
    rocksdb_iterator_t *iterator;
    char kind;
    bool has_begun;
    uint64_t id;
    struct byte_reader fields; /* they last until the next step */
};

/* From `first` on. */
struct scan scan_family(struct store *store, rocksdb_column_family_handle_t *family, struct key first);
#define scan_from(store, first) scan_family(store, (store)->main_family, first)
/* False at the end, or when RocksDB cannot read on, which `scan_succeeded` then reports. */
bool scan_next(struct scan *scan);
bool scan_succeeded(const struct scan *scan, struct error *error);
void scan_free(struct scan *scan);

bool store_parse_rule(uint64_t id, struct byte_reader *fields, struct stored_rule *rule, struct error *error);
bool store_visit_subscription(struct store *store, uint64_t id, struct byte_reader *fields,
                              stored_subscription_fn *visit, void *context, struct error *error);

/* A token is a letter for its kind, the store's identity and a position. */
struct token store_write_token(char kind, uint32_t identity, uint64_t position);
bool store_read_token(struct text token, char kind, uint32_t *identity, uint64_t *position);

uint32_t store_identity_at(const struct store *store, bool of_events, uint64_t position);

/* Clears away a backup that a crash cut short, and notes a restore. */
bool backup_load_state(struct store *store, struct error *error);
bool store_write_format(struct store *store, const char *subfolder, struct error *error);

/* A store that has no database yet. NULL when out of memory. */
struct store *store_create(const struct store_options *options, struct error *error);
bool store_lock_folder(struct store *store, const char *folder, struct error *error);
/* Comes before RocksDB sees the files, since opening a database changes them. */
bool store_check_format(struct store *store, bool *is_older, struct error *error);

enum opening {
    OPEN_NEW,
    OPEN_WHOLE,       /* fails at any record of the write-ahead log that is wrong, unless it is just cut short */
    OPEN_UP_TO_FAULT, /* drops such a record and all after it */
    READ_UP_TO_FAULT, /* the same, but changes no file */
    READ_PAST_FAULTS, /* changes no file, and leaves out only what is wrong */
};

bool store_open_database(struct store *store, const char *path, enum opening how, struct error *error);

bool store_has_room(const struct store *store, size_t bytes, size_t reserve, struct error *error);

/* Gives a buffer that has no memory yet that of one of the store's spares, if there is any. */
void store_take_spare(struct store *store, struct buffer *spare, struct buffer *buffer);

bool writer_start(struct store *store, struct error *error);
void writer_stop(struct store *store);

bool rule_counts_load(struct store *store, struct error *error);
void rule_counts_free(struct rule_counts *counts);
/* These are the writer's. A batch, if one is due, has the counts up to the end of the log. */
struct store_batch *rule_counts_to_save(struct store *store, bool closing);
bool rule_counts_have_additions(struct store *store);
void rule_counts_note_saved(struct store *store);
void rule_counts_add(const struct store_batch *batch);

struct retention *retention_start(struct store *store, struct error *error);
void retention_stop(struct retention *retention);
/* One pass over the notifications, as if the wall clock read `now`. */
bool retention_run(struct retention *retention, nanos now);

void sparse_put_span(struct store_batch *batch, const struct sparse_span *sparse);
void sparse_put(struct store_batch *batch, struct key key, const struct sparse_record *record);
bool sparse_get(struct byte_reader *fields, struct sparse_record *record, struct stored_notification *notification,
                struct error *error);

void log_put_block(struct store_batch *batch, const struct log_span *span, struct text records);
bool log_load_state(struct store *store, struct error *error);
/* Gives the batch's notifications the positions after `log`, which it advances, and adds them to the batch's writes. */
void log_append(struct store_batch *batch, struct log_span *log, nanos now);
void log_put_state(struct store_batch *batch, const struct log_span *log);
/* The block that holds `position`. Its records are in `copy`. */
bool log_get_block(struct store *store, uint64_t position, struct buffer *copy, struct block *block,
                   struct error *error);
/* Frees the files that hold only blocks before `position`. */
void log_delete_before(struct store *store, rocksdb_column_family_handle_t *family, uint64_t position);
