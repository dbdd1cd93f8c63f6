#include "ctl/http/tokens.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "base/settings_file.h"
#include "base/timestamp.h"
#include "base/vector.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/stat.h>

#define DIGEST_BYTES ((size_t)32)
#define DIGEST_PREFIX "sha256:"
#define SECRET_LEAST 16
#define SECRET_MOST 512
/* A file's times are coarse, so one that is younger than this could change again and look the same. */
#define SETTLING_TIME (50 * MILLISECOND)

struct entry {
    struct caller caller;
    unsigned char digest[DIGEST_BYTES];
};

typedef VECTOR(struct entry) entry_list;

struct tokens {
    char *path;
    void (*report)(const char *message);
    bool rereads; /* a pipe can be read only once */
    pthread_mutex_t lock;
    entry_list entries;
    struct stat seen;
    bool settled;
};

static bool digest_of(struct text secret, unsigned char *digest)
{
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, secret.data, secret.length, digest) == 0;
}

static bool is_made_of(struct text text, const char *marks)
{
    for (size_t i = 0; i < text.length; i++)
        if (!ascii_is_letter(text.data[i]) && !ascii_is_digit(text.data[i]) && !strchr(marks, text.data[i]))
            return false;
    return true;
}

static bool parse_name(struct text name, struct caller *caller, struct error *error)
{
    if (!name.length || name.length > CALLER_MAX_NAME || !is_made_of(name, "._-"))
        return error_set(error, "a token's name is 1 to %d letters, digits, dots, hyphens and underscores",
                         CALLER_MAX_NAME);
    memcpy(caller->name, name.data, name.length);
    return true;
}

static bool parse_roles(struct text roles, struct caller *caller, struct error *error)
{
    for (bool more = true; more;) {
        more = text_contains(roles, ",");
        struct text word = text_take_until(&roles, ",");
        if (text_equal(word, TEXT("admin")))
            caller->roles |= ROLE_ADMIN;
        else if (text_equal(word, TEXT("subscribe")))
            caller->roles |= ROLE_SUBSCRIBE;
        else if (text_equal(word, TEXT("publish")))
            caller->roles |= ROLE_PUBLISH;
        else
            return error_set(error, "a token's roles are admin, subscribe or publish, with commas between");
    }
    return true;
}

static bool parse_secret(struct text secret, unsigned char *digest, struct error *error)
{
    size_t size = DIGEST_BYTES;
    if (text_take(&secret, TEXT(DIGEST_PREFIX))) {
        gnutls_datum_t digits = {(unsigned char *)secret.data, (unsigned)secret.length};
        return (digits.size == 2 * DIGEST_BYTES && gnutls_hex_decode(&digits, digest, &size) == 0) ||
               error_set(error, DIGEST_PREFIX " must be followed by 64 hexadecimal digits");
    }
    if (secret.length < SECRET_LEAST || secret.length > SECRET_MOST || !is_made_of(secret, "-._~+/="))
        return error_set(error, "a token is %d to %d letters, digits and -._~+/=; make one with `trawlctl token add`",
                         SECRET_LEAST, SECRET_MOST);
    return digest_of(secret, digest) || error_set(error, "cannot compute SHA-256");
}

static struct text next_word(struct text *rest)
{
    struct text word = {rest->data, 0};
    while (word.length < rest->length && !ascii_is_space(word.data[word.length]))
        word.length++;
    *rest = text_trim((struct text){rest->data + word.length, rest->length - word.length});
    return word;
}

static bool take_line(void *context, struct text line, struct error *error)
{
    entry_list *entries = context;
    struct entry entry = {0};
    struct text name = next_word(&line), roles = next_word(&line), secret = next_word(&line);
    if (!secret.length || (line.length && line.data[0] != '#'))
        return error_set(error, "write a name, roles and a token, with spaces between");
    if (!parse_name(name, &entry.caller, error) || !parse_roles(roles, &entry.caller, error) ||
        !parse_secret(secret, entry.digest, error))
        return false;
    for (size_t i = 0; i < entries->count; i++)
        if (memcmp(entries->items[i].digest, entry.digest, DIGEST_BYTES) == 0)
            return error_set(error, "an earlier line has the same token; give each its own");
    return VECTOR_ADD(entries, entry) || error_no_memory(error);
}

static nanos changed_at(const struct stat *file)
{
    return file->st_ctim.tv_sec * SECOND + file->st_ctim.tv_nsec;
}

/* Notes how the file looks now, and says whether that is new. */
static bool look(struct tokens *tokens)
{
    struct stat now, before = tokens->seen;
    if (stat(tokens->path, &now) != 0)
        now = (struct stat){0};
    tokens->seen = now;
    tokens->settled = llabs(clock_wall() - changed_at(&now)) > SETTLING_TIME;
    return now.st_ino != before.st_ino || now.st_size != before.st_size || changed_at(&now) != changed_at(&before);
}

static bool read_file(struct tokens *tokens, struct error *error)
{
    if (S_ISREG(tokens->seen.st_mode) && tokens->seen.st_mode & S_IWOTH)
        return error_set(error, "any user can write to %.200s; run chmod 600 on it", tokens->path);
    entry_list entries = {0};
    bool read = settings_file_each_line(tokens->path, take_line, &entries, error);
    free(read ? tokens->entries.items : entries.items);
    if (read)
        tokens->entries = entries;
    return read;
}

static void refresh(struct tokens *tokens)
{
    bool was_settled = tokens->settled, changed = look(tokens);
    if (!changed && was_settled)
        return;
    struct error news;
    if (read_file(tokens, &news))
        error_format(&news, 0, "read %.200s again; tokens: %zu", tokens->path, tokens->entries.count);
    else
        error_prefix(&news, "warning: the earlier tokens stay in force");
    if (changed && tokens->report)
        tokens->report(news.message);
}

struct tokens *tokens_open(const char *path, void (*report)(const char *message), struct error *error)
{
    struct tokens *tokens = NEW(struct tokens, error, strdup(path), report, .lock = PTHREAD_MUTEX_INITIALIZER);
    if (tokens && (tokens->path || error_no_memory(error))) {
        look(tokens);
        tokens->rereads = S_ISREG(tokens->seen.st_mode);
        if (read_file(tokens, error))
            return tokens;
    }
    tokens_free(tokens);
    return NULL;
}

void tokens_free(struct tokens *tokens)
{
    if (!tokens)
        return;
    free(tokens->entries.items);
    free(tokens->path);
    free(tokens);
}

size_t tokens_count(struct tokens *tokens)
{
    HOLD_LOCK(&tokens->lock);
    return tokens->entries.count;
}

bool tokens_identify(struct tokens *tokens, struct text secret, struct caller *caller)
{
    unsigned char digest[DIGEST_BYTES];
    if (!secret.length || !digest_of(secret, digest))
        return false;
    bool known = false;
    HOLD_LOCK(&tokens->lock);
    if (tokens->rereads)
        refresh(tokens);
    for (size_t i = 0; i < tokens->entries.count; i++) {
        if (gnutls_memcmp(tokens->entries.items[i].digest, digest, DIGEST_BYTES) == 0) {
            *caller = tokens->entries.items[i].caller;
            known = true;
        }
    }
    return known;
}

struct text token_from_header(struct text header)
{
    struct text scheme = TEXT("Bearer ");
    if (!text_equal_caseless((struct text){header.data, LESSER(header.length, scheme.length)}, scheme))
        return TEXT("");
    return text_trim((struct text){header.data + scheme.length, header.length - scheme.length});
}

static void write_hex(struct buffer *out, const unsigned char *bytes)
{
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        buffer_printf(out, "%02x", bytes[i]);
}

bool token_make(const char *name, const char *roles, struct buffer *secret, struct buffer *line, struct error *error)
{
    struct caller caller = {0};
    unsigned char bytes[DIGEST_BYTES];
    if (!parse_name(text_of(name), &caller, error) || !parse_roles(text_of(roles), &caller, error))
        return false;
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return error_set(error, "cannot get random bytes: %s", strerror(errno));
    buffer_add_string(secret, "trawl_"); /* so that a scan for leaked secrets can know one */
    write_hex(secret, bytes);
    if (secret->failed || !digest_of(buffer_text(secret), bytes))
        return error_no_memory(error);
    buffer_printf(line, "%s %s " DIGEST_PREFIX, name, roles);
    write_hex(line, bytes);
    return !line->failed || error_no_memory(error);
}
