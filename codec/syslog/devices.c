/* The headers that network equipment writes in place of RFC 3164's, or after a relay's. docs/syslog.md has an example
 * of each. A header is taken whole or not at all, so that no part of one lands in the wrong attribute. */
#include "codec/syslog/parts.h"

#define MAX_CISCO_FIELDS 6
#define MAC_DIGITS 12

/* A relay's clock is as good, unless the device's is kept right and says what zone it is in. */
static void offer_time(struct syslog *syslog, const struct stated_time *time)
{
    bool is_exact = time->form == TIME_EPOCH || (zone_is_known(time->zone) && !time->unsynchronised);
    if (time->form && (!syslog->time.form || is_exact))
        syslog->time = *time;
}

/* ---- Cisco IOS, NX-OS, ASA and FTD: fields that end in colons, each of them optional, and then a mnemonic ---- */

struct cisco_header {
    struct stated_time time;
    struct text name;
    bool counted; /* it has a counter or a leading colon, which no other sender writes */
    bool timed;   /* by the clock, or since the device started */
};

static struct text mnemonic_at(const struct reader *reader, const char *at)
{
    if (!reader_sees(reader, at, '%'))
        return (struct text){0};
    const char *end = at + 1;
    bool has_severity = false;
    for (; end < reader->end && (ascii_is_letter(*end) || ascii_is_digit(*end) || *end == '_' || *end == '-'); end++)
        has_severity |= sees_shape(reader, end, TEXT("-0-"));
    return has_severity && reader_sees(reader, skip_blanks(reader, end), ':') ? text_between(at, end)
                                                                              : (struct text){0};
}

bool syslog_sees_mnemonic(const struct reader *reader, const char *at, bool *of_firewall)
{
    static const char *const firewalls[] = {"%ASA-", "%FTD-", "%NGIPS-", "%PIX-", "%FWSM-"};
    struct text mnemonic = mnemonic_at(reader, at);
    *of_firewall = false;
    for (size_t i = 0; mnemonic.length && i < COUNT_OF(firewalls); i++)
        *of_firewall |= text_starts_with(mnemonic, text_of(firewalls[i]));
    return mnemonic.length;
}

/* "00:41:07", "1d02h", "3w2d" or "1y12w". */
static bool is_uptime(const struct reader *reader, struct text word)
{
    const char *end = text_end(word), *unit = skip_digits(word.data, end);
    if (sees_shape(reader, word.data, TEXT("00:00:00")))
        return word.length == 8 || (word.data[8] == '.' && skip_digits(word.data + 9, end) == end);
    if (unit == word.data || end - unit < 3 || skip_digits(unit + 1, end) != end - 1)
        return false;
    return (*unit == 'd' && end[-1] == 'h') || (*unit == 'w' && end[-1] == 'd') || (*unit == 'y' && end[-1] == 'w');
}

static const char *read_cisco_field(const struct reader *reader, const char *at, struct cisco_header *header)
{
    const char *after = header->timed ? NULL : syslog_read_time_field(reader, at, header->counted, &header->time);
    if (after) {
        header->timed = true;
        return after;
    }
    struct text whole = word_at(reader, at), word = without_colon(whole);
    after = skip_blanks(reader, text_end(whole));
    bool has_colon = word.length < whole.length;
    if (!has_colon && reader_sees_text(reader, after, TEXT(": ")) && mnemonic_at(reader, after + 2).length)
        after += 2;
    bool is_last = mnemonic_at(reader, after).length;
    if (!is_last && (!has_colon || header->timed))
        return NULL;
    if (has_colon && skip_digits(at, text_end(word)) == text_end(word))
        header->counted = true;
    else if (is_uptime(reader, word))
        header->timed = true;
    else if (is_last && zone_is_known(word))
        header->time.zone = header->time.zone.length ? header->time.zone : word;
    else if (!header->name.length && syslog_may_be_host(word))
        header->name = word;
    else if (!header->name.length || *at != '*') /* a wireless controller's task */
        return NULL;
    return after;
}

static const char *read_cisco(const struct reader *reader, const char *at, struct syslog *syslog)
{
    struct cisco_header header = {.counted = reader_sees(reader, at, ':')};
    at = skip_blanks(reader, at + header.counted);
    struct text mnemonic;
    for (unsigned fields = 0; !(mnemonic = mnemonic_at(reader, at)).length && fields < MAX_CISCO_FIELDS; fields++) {
        const char *after = read_cisco_field(reader, at, &header);
        if (!after)
            break;
        at = after;
    }
    bool is_own = header.counted || header.time.unsynchronised || header.time.form == TIME_YEAR_FIRST;
    bool name_is_tag = header.name.length && syslog->host.length && !is_own && !header.timed;
    if (mnemonic.length ? name_is_tag : !is_own || !header.timed)
        return NULL;
    offer_time(syslog, &header.time);
    if (header.name.length)
        syslog->host = header.name;
    syslog->app = mnemonic;
    return mnemonic.length ? skip_blanks(reader, text_end(mnemonic)) + 1 : at;
}

/* ---- Meraki: "1 1767605400.123456789 MX84 flows " ---- */

static const char *read_meraki(const struct reader *reader, const char *at, struct syslog *syslog)
{
    bool has_version = reader_sees_text(reader, at, TEXT("1 "));
    struct text time = word_at(reader, at + (has_version ? 2 : 0));
    const char *end = text_end(time), *point = skip_digits(time.data, end);
    if (point - time.data < 9 || point - time.data > 10 || !sees_shape(reader, point, TEXT(".0")) ||
        skip_digits(point + 1, end) != end || (!has_version && end - point != 10))
        return NULL;
    struct text host = word_at(reader, skip_blanks(reader, end));
    struct text role = word_at(reader, skip_blanks(reader, text_end(host)));
    if (!syslog_may_be_host(host) || !syslog_may_be_host(without_colon(role)))
        return NULL;
    offer_time(syslog, &(struct stated_time){TIME_EPOCH, .clock = time});
    syslog->host = host;
    syslog->app = without_colon(role);
    return text_end(role);
}

/* ---- Sophos ---- */

/* A UTM's own header is RFC 3164's with another form of time, so only one after a relay's is read here. */
static const char *read_relayed_utm(const struct reader *reader, const char *at, struct syslog *syslog)
{
    struct stated_time time;
    if (!sees_shape(reader, at, TEXT("0000:")) || !(at = syslog_read_time_field(reader, at, false, &time)))
        return NULL;
    struct text host = word_at(reader, at);
    if (!syslog_may_be_host(host))
        return at;
    syslog->host = host;
    return skip_blanks(reader, text_end(host));
}

static bool sees_sophos_pairs(const struct reader *reader, const char *at)
{
    return reader_sees_text(reader, at, TEXT("device=\"SFW\" ")) ||
           reader_sees_text(reader, at, TEXT("device_name=\""));
}

static struct text string_in(const struct value *pairs, struct text key)
{
    const struct value *value = value_member(pairs, key);
    return value && value->kind == VALUE_STRING ? value_text(value) : (struct text){0};
}

/* The standard format has `timestamp`, and the legacy one `date`, `time` and `timezone`. */
void syslog_take_time_from_pairs(const struct reader *reader, struct syslog *syslog)
{
    if (LIKELY(!sees_sophos_pairs(reader, syslog->text)))
        return;
    struct text stamp = string_in(&syslog->pairs, TEXT("timestamp"));
    struct text date = string_in(&syslog->pairs, TEXT("date")), clock = string_in(&syslog->pairs, TEXT("time"));
    char joined[] = "2026-01-05T09:30:00";
    bool is_legacy = !stamp.length && date.length == 10 && clock.length == 8;
    if (is_legacy) {
        memcpy(joined, date.data, date.length);
        memcpy(joined + date.length + 1, clock.data, clock.length);
        stamp = text_of(joined);
    }
    if (!stamp.length)
        return;
    struct reader part;
    struct stated_time time;
    reader_init(&part, stamp, reader->syntax, reader->arena, reader->error);
    if (syslog_scan_time(&part, stamp.data, &time) != part.end || time.form != TIME_ISO)
        return;
    if (is_legacy) {
        const struct value *zone = value_member(&syslog->pairs, TEXT("timezone"));
        if (zone && zone->kind != VALUE_STRING)
            return;
        time.clock = clock;
        time.zone = string_in(&syslog->pairs, TEXT("timezone"));
    }
    offer_time(syslog, &time);
}

/* ---- UniFi: "U7PG2,788a2056b181,v4.0.66.10832: ", in place of the host or after it ---- */

static bool has_mac_between_commas(struct text word)
{
    size_t run = 0, length = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (word.data[i] == ',' && run == MAC_DIGITS && length == MAC_DIGITS)
            return true;
        run = word.data[i] == ',' ? 0 : run + (hex_digit_value(word.data[i]) >= 0);
        length = word.data[i] == ',' ? 0 : length + 1;
    }
    return false;
}

static const char *read_unifi(const struct reader *reader, struct text word, struct syslog *syslog)
{
    struct text device = without_colon(word);
    if (text_starts_with(device, TEXT("(\"")) && device.length > 4 && text_ends_with(device, TEXT("\")")))
        device = (struct text){device.data + 2, device.length - 4};
    if (!syslog->time.form || device.length <= MAC_DIGITS || !has_mac_between_commas(device))
        return NULL;
    if (!syslog->host.length)
        syslog->host = device;
    const char *at = skip_blanks(reader, text_end(word));
    return reader_sees_text(reader, at, TEXT(": ")) ? at + 2 : at;
}

/* A UniFi gateway writes its name twice. */
static const char *skip_second_host(const struct reader *reader, struct text word, const struct syslog *syslog)
{
    if (LIKELY(!text_equal(word, syslog->host)))
        return NULL;
    const char *at = skip_blanks(reader, text_end(word));
    return reader_sees(reader, at, '[') || syslog_read_tag(reader, at, NULL) ? at : NULL;
}

/* ---- ESXi 8's log files, which have "In(166)" in place of the host, and a '+' on each line that continues one ---- */

static const char *read_esxi(const struct reader *reader, struct text word, struct syslog *syslog)
{
    static const char severities[][4] = {"Em(", "Al(", "Cr(", "Er(", "Wa(", "No(", "In(", "Db("};
    int priority;
    if (word.length < 5 || word.data[2] != '(' || syslog->time.form != TIME_ISO || syslog->priority >= 0 ||
        !reader_sees(reader, read_digits(reader, word.data + 3, 3, &priority), ')'))
        return NULL;
    const char *at = skip_blanks(reader, text_end(word));
    if (priority > MAX_PRIORITY || memcmp(word.data, severities[priority % 8], 3) != 0 ||
        !syslog_read_tag(reader, at, NULL))
        return NULL;
    syslog->priority = priority;
    return at;
}

const char *syslog_read_device_header(const struct reader *reader, const char *at, struct syslog *syslog)
{
    struct text word = word_at(reader, at);
    if (!word.length || text_ends_with(word, TEXT("]:")))
        return NULL;
    const char *after;
    if (ascii_is_digit(*at) &&
        ((after = read_meraki(reader, at, syslog)) || (after = read_relayed_utm(reader, at, syslog))))
        return after;
    if ((after = read_unifi(reader, word, syslog)) || (after = read_esxi(reader, word, syslog)) ||
        (after = read_cisco(reader, at, syslog)) || (after = skip_second_host(reader, word, syslog)))
        return after;
    return sees_sophos_pairs(reader, at) ? at : NULL;
}
