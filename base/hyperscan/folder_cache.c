#include "base/hyperscan/folder_cache.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "base/scope.h"
#include "base/timestamp.h"
#include "base/vector.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#define MAGIC "trawl cache 1\n"
#define NAME_LENGTH 16
#define DISK_BLOCK (4 * KIB)
/* A process trims the folder whenever it has written one of these parts of the limit, and leaves two of them free, so
 * the two processes together stay within it. */
#define PARTS 16

struct entry {
    char name[NAME_LENGTH + 1];
    nanos used;
    uint64_t bytes;
};

static struct entry entry_for(struct text key)
{
    struct entry entry = {0};
    snprintf(entry.name, sizeof entry.name, "%016" PRIx64, (uint64_t)XXH3_64bits(key.data, key.length));
    return entry;
}

static int open_folder(const struct folder_cache *cache)
{
    return open(cache->folder, O_DIRECTORY | O_CLOEXEC);
}

static int open_entry(int folder, struct text key, int flags)
{
    return openat(folder, entry_for(key).name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

/* The whole key is in it, so keys whose names collide are still told apart. */
static void write_head(struct buffer *head, struct text key)
{
    buffer_add_string(head, MAGIC);
    bytes_put_u64(head, key.length);
    buffer_add_text(head, key);
}

static bool find(struct database_cache *interface, struct text key, struct buffer *value)
{
    const struct folder_cache *cache = CONTAINER_OF(interface, struct folder_cache, cache);
    AUTO_CLOSE int folder = open_folder(cache), file = folder < 0 ? -1 : open_entry(folder, key, O_RDONLY);
    SCOPED(buffer) head = {0};
    write_head(&head, key);
    struct stat status;
    uint64_t checksum;
    if (file < 0 || head.failed || fstat(file, &status) != 0 || (uint64_t)status.st_size > cache->limit ||
        (size_t)status.st_size <= head.length + sizeof checksum)
        return false;
    size_t length = (size_t)status.st_size - head.length - sizeof checksum;
    char *stored_head = buffer_reserve(&head, head.length), *bytes = buffer_reserve(value, length);
    struct iovec parts[] = {{stored_head, head.length}, {&checksum, sizeof checksum}, {bytes, length}};
    if (!stored_head || !bytes || readv(file, parts, COUNT_OF(parts)) != status.st_size ||
        memcmp(stored_head, head.data, head.length) != 0 || checksum != XXH3_64bits(bytes, length))
        return false;
    value->length += length;
    futimens(file, NULL);
    return true;
}

static int by_use(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return (a->used > b->used) - (a->used < b->used);
}

/* Leaves room for `coming` bytes. Files that are not named as ours are left alone. */
static void trim(struct folder_cache *cache, uint64_t coming)
{
    DIR *listing = opendir(cache->folder);
    if (!listing)
        return;
    VECTOR(struct entry) entries = {0};
    uint64_t total = coming;
    for (const struct dirent *found; (found = readdir(listing));) {
        struct stat status;
        if (strspn(found->d_name, "0123456789abcdef") != NAME_LENGTH || found->d_name[NAME_LENGTH] ||
            fstatat(dirfd(listing), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct entry entry = {.used = nanos_add(LESSER(GREATER(status.st_mtim.tv_sec, 0), NANOS_MAX / SECOND) * SECOND,
                                                status.st_mtim.tv_nsec),
                              .bytes = round_up((size_t)status.st_size, DISK_BLOCK)};
        memcpy(entry.name, found->d_name, NAME_LENGTH);
        total += VECTOR_ADD(&entries, entry) ? entry.bytes : 0;
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, by_use);
    for (size_t i = 0; i < entries.count && total > cache->limit / PARTS * (PARTS - 2); i++)
        total -= unlinkat(dirfd(listing), entries.items[i].name, 0) == 0 ? entries.items[i].bytes : 0;
    free(entries.items);
    closedir(listing);
}

/* It is written in place and not synced: a reader that finds part of it sees that by the checksum. */
static void keep(struct database_cache *interface, struct text key, struct text value)
{
    struct folder_cache *cache = CONTAINER_OF(interface, struct folder_cache, cache);
    SCOPED(buffer) head = {0};
    write_head(&head, key);
    uint64_t checksum = XXH3_64bits(value.data, value.length);
    size_t size = head.length + sizeof checksum + value.length, on_disk = round_up(size, DISK_BLOCK);
    mkdir(cache->folder, 0700);
    AUTO_CLOSE int folder = open_folder(cache);
    struct statvfs disk;
    if (head.failed || on_disk > cache->limit / 2 || folder < 0 || fstatvfs(folder, &disk) != 0 ||
        disk.f_bavail * disk.f_frsize < cache->least_free + on_disk)
        return;
    if (atomic_fetch_add(&cache->written, on_disk) + on_disk > cache->limit / PARTS) {
        cache->written = 0;
        trim(cache, on_disk);
    }
    AUTO_CLOSE int file = open_entry(folder, key, O_WRONLY | O_CREAT | O_TRUNC);
    struct iovec parts[] = {{head.data, head.length}, {&checksum, sizeof checksum}, {(char *)value.data, value.length}};
    if (file >= 0 && writev(file, parts, COUNT_OF(parts)) != (ssize_t)size)
        unlinkat(folder, entry_for(key).name, 0);
}

void folder_cache_init(struct folder_cache *cache, const char *folder, uint64_t limit, uint64_t least_free)
{
    *cache = (struct folder_cache){{find, keep}, folder, limit, least_free};
    trim(cache, 0);
}

void folder_cache_use(const char *folder)
{
    static struct folder_cache cache;
    folder_cache_init(&cache, folder, FOLDER_CACHE_BYTES, FOLDER_CACHE_LEAST_FREE_BYTES);
    database_use_cache(&cache.cache);
}
