#include "ctl/doctor/sysfs.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define APPEND_FORMATTED(phrase, format)                                                                               \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        size_t used = strlen((phrase)->string);                                                                        \
        vsnprintf((phrase)->string + used, sizeof(phrase)->string - used, format, arguments);                          \
        va_end(arguments);                                                                                             \
    } while (0)

void phrase_add(struct phrase *phrase, const char *separator, const char *format, ...)
{
    *phrase = phrase_of("%s%s", phrase->string, *phrase->string ? separator : "");
    APPEND_FORMATTED(phrase, format);
}

bool sysfs_exists(const char *root, const char *format, ...)
{
    struct phrase path = phrase_of("%s", root);
    APPEND_FORMATTED(&path, format);
    return access(path.string, F_OK) == 0;
}

FILE *sysfs_open(const char *root, const char *format, ...)
{
    struct phrase path = phrase_of("%s", root);
    APPEND_FORMATTED(&path, format);
    return fopen(path.string, "re");
}

static struct phrase first_line(const char *path)
{
    struct phrase line = {""};
    FILE *file = fopen(path, "re");
    if (!file)
        return line;
    if (!fgets(line.string, sizeof line.string, file))
        line.string[0] = '\0';
    fclose(file);
    return phrase_of("%.*s", TEXT_ARGS(text_trim(text_of(line.string))));
}

struct phrase sysfs_line(const char *root, const char *format, ...)
{
    struct phrase path = phrase_of("%s", root);
    APPEND_FORMATTED(&path, format);
    return first_line(path.string);
}

long sysfs_number(const char *root, const char *format, ...)
{
    struct phrase path = phrase_of("%s", root);
    APPEND_FORMATTED(&path, format);
    struct phrase line = first_line(path.string);
    char *end;
    long number = strtol(line.string, &end, 0);
    return end == line.string || *end || number < 0 || number > INT32_MAX ? -1 : number;
}

struct phrase sysfs_link(const char *root, const char *format, ...)
{
    struct phrase path = phrase_of("%s", root), target = {""};
    APPEND_FORMATTED(&path, format);
    bool found = readlink(path.string, target.string, sizeof target.string - 1) > 0;
    return phrase_of("%s", found ? basename(target.string) : "");
}

cpu_set_t sysfs_cpus(const char *root, const char *format, ...)
{
    struct phrase path = phrase_of("%s", root);
    APPEND_FORMATTED(&path, format);
    struct phrase line = first_line(path.string);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (char *at = line.string; ascii_is_digit(*at); at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10), last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    return cpus;
}

static struct phrase literal_pattern(const char *path)
{
    struct phrase pattern = {""};
    for (; *path; path++)
        phrase_add(&pattern, "", "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
    return pattern;
}

glob_t sysfs_list(const char *root, const char *format, ...)
{
    struct phrase pattern = literal_pattern(root);
    APPEND_FORMATTED(&pattern, format);
    glob_t list = {0};
    glob(pattern.string, 0, NULL, &list);
    return list;
}

size_t sysfs_count(const char *root, const char *format, ...)
{
    struct phrase pattern = {""};
    APPEND_FORMATTED(&pattern, format);
    glob_t list = sysfs_list(root, "%s", pattern.string);
    size_t count = list.gl_pathc;
    globfree(&list);
    return count;
}
