#include "tests/layouts/support.h"

#include "tests/rdl/compile.h"

#include <inttypes.h>

struct text bytes_of(const char *written)
{
    char *bytes = (char *)e2e_format("%s", written), *out = bytes;
    bool quoted = false;
    for (const char *at = written; *at; at++) {
        if (*at == '\'') {
            quoted = !quoted;
        } else if (quoted) {
            *out++ = *at;
        } else if (*at != ' ') {
            *out++ = (char)strtol((char[]){at[0], at[1], 0}, NULL, 16);
            at++;
        }
    }
    return (struct text){bytes, (size_t)(out - bytes)};
}

struct text mold_packet(const char *session, uint64_t first, unsigned count, uint32_t offset)
{
    struct buffer written = {0};
    buffer_printf(&written, "'%-10s' %016" PRIx64 " %04x", session, first, count);
    for (unsigned i = 0; i < count; i++)
        buffer_printf(&written, " 0005 'T' %08x", (uint32_t)(first + i + offset));
    struct text packet = bytes_of(buffer_string(&written));
    buffer_free(&written);
    return packet;
}

struct rig *rig_for(const char *rdl)
{
    static struct rig rig;
    static struct rdl_unit *unit;
    rig_close(&rig);
    rdl_unit_free(unit);
    unit = compile_ok(rdl);
    rig_open(&rig, unit->catalog, TEXT("feed"));
    return &rig;
}

const char *numbers_in(const char *transcript)
{
    const char *numbers = "";
    for (const char *at = transcript; (at = strstr(at, "\"n\":")); at++)
        numbers = e2e_format("%s%s%ld", numbers, *numbers ? " " : "", strtol(at + 4, NULL, 10));
    return numbers;
}

struct text ticks(uint64_t first, unsigned count)
{
    return mold_packet("ONE", first, count, 0);
}
