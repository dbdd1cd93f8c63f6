#include "ctl/registry/glob_index.h"

#include "base/hash.h"
#include "base/id_table.h"
#include "ctl/registry/glob.h"

enum anchor {
    ANYWHERE,
    AT_START,
    AT_END
};

/* Text that is in every name that a glob fits. */
struct piece {
    struct text text;
    enum anchor anchor;
    size_t users; /* the globs that could be filed under it */
    struct indexed_glob *first;
    uint64_t search; /* the last that met it */
};

static uint64_t hash_piece(const struct piece *piece)
{
    return hash_text(piece->text) + piece->anchor;
}

static bool is_same(const void *item, const void *key)
{
    const struct piece *a = item, *b = key;
    return a->anchor == b->anchor && text_equal(a->text, b->text);
}

static struct piece *find_piece(const struct glob_index *index, const struct piece *key)
{
    return table_find(&index->pieces, hash_piece(key), is_same, key);
}

/* The plain text at `*at`, which may be empty. Moves `*at` past the next special part, or to NULL at the end. */
static struct piece take_piece(const char *glob, const char **at)
{
    const char *start = *at, *end = start + strcspn(start, "*?[\\");
    /* Only fnmatch knows where a set ends, but that is no later than the last bracket. */
    const char *last_bracket = *end == '[' ? strrchr(end, ']') : NULL;
    *at = !*end ? NULL : last_bracket ? last_bracket + 1 : end + 1;
    if (*end == '\\' && end[1])
        ++*at;
    return (struct piece){{start, (size_t)(end - start)}, start == glob ? AT_START : *end ? ANYWHERE : AT_END};
}

static bool count_pieces(struct glob_index *index, const char *glob)
{
    for (const char *at = glob; at;) {
        struct piece key = take_piece(glob, &at), *piece = find_piece(index, &key);
        if (!piece) {
            if (!(piece = malloc(sizeof *piece)) || !table_add(&index->pieces, hash_piece(&key), piece)) {
                free(piece);
                return false;
            }
            *piece = key;
        }
        piece->users++;
    }
    return true;
}

static bool is_rarer(const struct piece *piece, const struct piece *other)
{
    if (!piece->text.length || !other->text.length || piece->users == other->users)
        return piece->text.length > other->text.length;
    return piece->users < other->users;
}

static bool file_glob(struct glob_index *index, struct indexed_glob *entry)
{
    const char *at = entry->glob;
    struct piece key = take_piece(entry->glob, &at), *best = find_piece(index, &key);
    while (at) {
        key = take_piece(entry->glob, &at);
        struct piece *piece = find_piece(index, &key);
        best = is_rarer(piece, best) ? piece : best;
    }
    entry->next = best->first;
    best->first = entry;
    struct piece_shape shape = {(uint8_t)best->text.length, (uint8_t)best->anchor};
    for (size_t i = 0; i < index->shapes.count; i++)
        if (index->shapes.items[i].length == shape.length && index->shapes.items[i].anchor == shape.anchor)
            return true;
    return VECTOR_ADD(&index->shapes, shape);
}

bool glob_index_add(struct glob_index *index, struct text globs, void *owner)
{
    for (const char *glob; (glob = globs_next(&globs));)
        if (!VECTOR_ADD(&index->globs, (struct indexed_glob){glob, owner}) || !count_pieces(index, glob))
            return false;
    return true;
}

bool glob_index_build(struct glob_index *index)
{
    for (size_t i = 0; i < index->globs.count; i++)
        if (!file_glob(index, &index->globs.items[i]))
            return false;
    return true;
}

void glob_index_free(struct glob_index *index)
{
    id_table_free_all(&index->pieces);
    free(index->globs.items);
    free(index->shapes.items);
}

void glob_index_search(struct glob_index *index, struct text name, void (*found)(void *context, void *owner),
                       void *context)
{
    index->searches++;
    for (size_t i = 0; i < index->shapes.count; i++) {
        struct piece_shape shape = index->shapes.items[i];
        if (shape.length > name.length)
            continue;
        size_t last = shape.anchor == AT_START ? 0 : name.length - shape.length;
        for (size_t start = shape.anchor == AT_END ? last : 0; start <= last; start++) {
            struct piece *piece = find_piece(index, &(struct piece){{name.data + start, shape.length}, shape.anchor});
            if (!piece || piece->search == index->searches)
                continue;
            piece->search = index->searches;
            for (const struct indexed_glob *entry = piece->first; entry; entry = entry->next) {
                index->tried++;
                if (glob_matches(entry->glob, name))
                    found(context, entry->owner);
            }
        }
    }
}
