#include "storage/sync_mark.h"

#include "base/hash.h"
#include "base/scope.h"
#include "storage/format.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define PATH STORE_FOLDER "/TRAWL_SYNCED"
#define SLOTS 2
#define SLOT_BYTES 4096

struct slot {
    uint64_t sequence, hash;
};

static struct slot slot_of(uint64_t sequence)
{
    uint64_t bytes = htole64(sequence);
    return (struct slot){bytes, htole64(XXH3_64bits(&bytes, sizeof bytes))};
}

bool sync_mark_read(int folder, uint64_t *sequence)
{
    AUTO_CLOSE int file = openat(folder, PATH, O_RDONLY | O_CLOEXEC);
    bool found = false;
    *sequence = 0;
    for (off_t i = 0; file >= 0 && i < SLOTS; i++) {
        struct slot slot;
        if (pread(file, &slot, sizeof slot, i * SLOT_BYTES) == sizeof slot &&
            slot.hash == slot_of(le64toh(slot.sequence)).hash) {
            *sequence = GREATER(*sequence, le64toh(slot.sequence));
            found = true;
        }
    }
    return found;
}

static bool write_slot(struct sync_mark *mark, uint64_t sequence)
{
    struct slot slot = slot_of(sequence);
    mark->is_dirty = true;
    return pwrite(mark->file, &slot, sizeof slot, (off_t)mark->slot * SLOT_BYTES) == sizeof slot;
}

bool sync_mark_open(struct sync_mark *mark, int folder, uint64_t sequence, struct error *error)
{
    *mark = (struct sync_mark){openat(folder, PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0644)};
    /* Both now, so that neither needs new space later. */
    for (int i = 0; i < SLOTS; i++) {
        if (mark->file < 0 || !write_slot(mark, sequence))
            return error_set(error, "cannot write " PATH ": %s", strerror(errno));
        sync_mark_flush(mark);
    }
    return true;
}

void sync_mark_set(struct sync_mark *mark, uint64_t sequence)
{
    write_slot(mark, sequence);
}

void sync_mark_flush(struct sync_mark *mark)
{
    if (!mark->is_dirty || fdatasync(mark->file) != 0)
        return;
    mark->is_dirty = false;
    mark->slot = (mark->slot + 1) % SLOTS;
}

void sync_mark_close(struct sync_mark *mark)
{
    if (mark->file < 0)
        return;
    sync_mark_flush(mark);
    close(mark->file);
}
