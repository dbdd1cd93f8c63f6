/* Both kinds of file have LevelDB's log format: blocks of fragments, each with a checksum, a length and a type. */
#include "storage/backup/repaired_copy.h"
#include "base/scope.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <isa-l/crc.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES (32 * KIB)
#define NONE ((off_t)-1)

struct __attribute__((packed)) fragment {
    uint32_t checksum; /* of the type and the bytes */
    uint16_t length;
    uint8_t type;
};

enum {
    FRAGMENT_FIRST = 2,
    FRAGMENT_MIDDLE = 3,
};

/* CRC-32C, masked as in RocksDB's util/crc32c.h. */
static uint32_t checksum_of(const unsigned char *bytes, size_t length)
{
    uint32_t crc = crc32_iscsi((unsigned char *)bytes, (int)length, UINT32_MAX);
    return (~crc >> 15 | ~crc << 17) + 0xa282ead8;
}

struct repair {
    int file;
    off_t size;
    off_t record; /* where the record that has yet to end began */
    off_t fault;  /* likewise, of the first that is wrong */
};

/* Once the block is in the file. The record is spoilt from its start, so that RocksDB never begins on it. */
static bool note_fault(struct repair *repair, off_t at)
{
    off_t record = repair->record;
    repair->record = NONE;
    if (repair->fault == NONE)
        repair->fault = record == NONE ? at : record;
    return record == NONE || pwrite(repair->file, "\xff\xff\xff\xff\xff\xff", 6, record) == 6;
}

static bool add_block(struct repair *repair, const unsigned char *block, size_t size)
{
    off_t start = repair->size;
    repair->size += (off_t)size;
    if (pwrite(repair->file, block, size, start) != (ssize_t)size)
        return false;
    struct fragment fragment;
    for (size_t at = 0; at + sizeof fragment <= size; at += sizeof fragment + le16toh(fragment.length)) {
        memcpy(&fragment, block + at, sizeof fragment);
        size_t length = le16toh(fragment.length);
        if (length > size - at - sizeof fragment ||
            le32toh(fragment.checksum) != checksum_of(block + at + offsetof(struct fragment, type), 1 + length))
            return note_fault(repair, start + (off_t)at);
        if (fragment.type != FRAGMENT_MIDDLE)
            repair->record = fragment.type == FRAGMENT_FIRST ? start + (off_t)at : NONE;
    }
    return true;
}

static bool copy_repaired(const char *path, int folder, const char *name, bool is_manifest)
{
    FILE *from = fopen(path, "re");
    if (!from)
        return false;
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct repair repair = {file, 0, NONE, NONE};
    unsigned char block[BLOCK_BYTES];
    bool going = repair.file >= 0;
    for (size_t size; going && (size = fread(block, 1, sizeof block, from));)
        going = add_block(&repair, block, size);
    going = going && !ferror(from);
    /* Further back, tables that are in use would be left out without a word. */
    if (going && is_manifest && repair.fault != NONE && repair.size - repair.fault <= (off_t)BLOCK_BYTES)
        going = ftruncate(repair.file, repair.fault) == 0;
    fclose(from);
    return going;
}

static bool add_file(const char *store, int folder, const char *name, struct error *error)
{
    char path[PATH_MAX + NAME_MAX + 1];
    snprintf(path, sizeof path, "%s/%s", store, name);
    bool is_manifest = fnmatch("MANIFEST-*", name, 0) == 0;
    bool added = is_manifest || fnmatch("*.log", name, 0) == 0 ? copy_repaired(path, folder, name, is_manifest)
                                                               : symlinkat(path, folder, name) == 0;
    return added || error_set(error, "cannot copy %.100s: %s", name, strerror(errno));
}

bool repaired_copy_make(const char *store, int folder, const char *copy, struct error *error)
{
    char absolute[PATH_MAX];
    DIR *listing = realpath(store, absolute) ? opendir(absolute) : NULL;
    if (!listing)
        return error_set(error, "cannot read %.200s: %s", store, strerror(errno));
    AUTO_CLOSE int target =
        mkdirat(folder, copy, 0700) == 0 ? openat(folder, copy, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    bool going = target >= 0 || error_set(error, "cannot make %s: %s", copy, strerror(errno));
    for (const struct dirent *file; going && (file = readdir(listing));)
        going = file->d_name[0] == '.' || add_file(absolute, target, file->d_name, error);
    closedir(listing);
    return going;
}
