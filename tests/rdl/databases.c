/* The cache of compiled Hyperscan databases. */
#include "base/hyperscan/folder_cache.h"
#include "tests/e2e/e2e.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

static struct folder_cache folder;
static unsigned compiled; /* databases that were not found */

static bool find(UNUSED struct database_cache *cache, struct text key, struct buffer *value)
{
    return folder.cache.find(&folder.cache, key, value);
}

static void keep(UNUSED struct database_cache *cache, struct text key, struct text value)
{
    compiled++;
    folder.cache.keep(&folder.cache, key, value);
}

static void open_cache(uint64_t limit, uint64_t least_free)
{
    static struct database_cache counting = {find, keep};
    folder_cache_init(&folder, e2e_path("cache"), limit, least_free);
    database_use_cache(&counting);
}

static int stop(UNUSED unsigned id, UNUSED unsigned long long from, UNUSED unsigned long long to, UNUSED unsigned flags,
                UNUSED void *context)
{
    return 1;
}

static bool matches(const char *pattern, unsigned flags, const char *text)
{
    hs_database_t *database = database_compile_pattern(pattern, flags, IGNORE_ERROR);
    hs_scratch_t *scratch = NULL;
    cr_assert(database && hs_alloc_scratch(database, &scratch) == HS_SUCCESS);
    hs_error_t result = hs_scan(database, text, (unsigned)strlen(text), 0, scratch, stop, NULL);
    hs_free_scratch(scratch);
    hs_free_database(database);
    return result == HS_SCAN_TERMINATED;
}

/* Returns their size together. */
static size_t list_files(const char **first)
{
    glob_t found = {0};
    size_t bytes = 0;
    glob(e2e_path("cache/*"), 0, NULL, &found);
    for (size_t i = found.gl_pathc; i-- > 0;) {
        struct stat status;
        cr_assert_eq(stat(found.gl_pathv[i], &status), 0);
        bytes += round_up((size_t)status.st_size, 4 * KIB);
        *first = e2e_format("%s", found.gl_pathv[i]);
    }
    globfree(&found);
    return bytes;
}

Test(databases, are_compiled_once_for_each_text_and_flags)
{
    for (int start = 0; start < 2; start++) {
        open_cache(MIB, 0);
        cr_expect(matches("ab+c", 0, "xabbc"));
        cr_expect_not(matches("ab+c", 0, "ABC"));
        cr_expect(matches("ab+c", HS_FLAG_CASELESS, "ABC"));
        cr_expect_not(matches("ab+d", 0, "abc"));
        cr_expect_eq(compiled, 3);
    }
}

Test(databases, a_damaged_file_is_compiled_and_written_again)
{
    open_cache(MIB, 0);
    cr_assert(matches("ab+c", 0, "abc"));
    const char *path = "";
    list_files(&path);
    int file = open(path, O_RDWR);
    off_t size = lseek(file, 0, SEEK_END);
    for (off_t at = 0; at < size; at += at < 128 ? 5 : size / 8) {
        for (int is_cut = 0; is_cut < 2; is_cut++) {
            char byte;
            cr_assert_eq(pread(file, &byte, 1, at), 1);
            byte ^= 1;
            cr_assert(is_cut ? ftruncate(file, at) == 0 : pwrite(file, &byte, 1, at) == 1);
            compiled = 0;
            cr_assert(matches("ab+c", 0, "abc") && !matches("ab+c", 0, "ac"));
            cr_assert_eq(compiled, 1, "at byte %ld", (long)at);
        }
    }
    close(file);
}

Test(databases, a_file_of_another_key_is_not_used)
{
    open_cache(MIB, 0);
    const char *path = "", *other = e2e_path("other");
    cr_assert(matches("ab+c", 0, "abc"));
    list_files(&path);
    cr_assert_eq(rename(path, other), 0);
    cr_assert(matches("xy+z", 0, "xyz"));
    list_files(&path);
    cr_assert_eq(rename(other, path), 0);
    cr_expect(matches("xy+z", 0, "xyz"));
    cr_expect_eq(compiled, 3);
}

Test(databases, need_no_folder_and_leave_a_full_disk_alone)
{
    e2e_write("cache", "a file where the folder should be");
    open_cache(MIB, 0);
    cr_expect(matches("ab+c", 0, "abc") && matches("ab+c", 0, "abc"));
    cr_assert_eq(unlink(e2e_path("cache")), 0);
    open_cache(MIB, UINT64_MAX / 2);
    cr_expect(matches("ab+c", 0, "abc"));
    cr_expect_eq(list_files(&(const char *){NULL}), 0);
    cr_expect_eq(compiled, 3);
}

Test(databases, stay_within_the_limit_and_keep_what_is_used)
{
    open_cache(256 * KIB, 0);
    for (int i = 0; i < 150; i++) {
        cr_assert(matches("ab+c", 0, "abc") && matches(FORMATTED("x+%d", i), 0, FORMATTED("x%d", i)));
        cr_assert_leq(list_files(&(const char *){NULL}), 256 * KIB);
        usleep(500); /* file times are coarse */
    }
    cr_expect_eq(compiled, 151);
}
