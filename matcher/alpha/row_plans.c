#include "matcher/alpha/row_plans.h"

#define ANY_KIND UINT8_MAX
#define CELLS_PER_NAME 4 /* most names that are looked up may be absent */

static bool has_dot(struct text name)
{
    return name.length && memchr(name.data, '.', name.length);
}

bool row_plan_is_possible(const struct binder *binder, const struct declaration *declaration, struct clock_paths paths)
{
    for (uint32_t i = 0; binder->has_paths && declaration && i < declaration->field_count; i++)
        if (has_dot(declaration->fields[i].name))
            return false;
    if (binder->reads_udp && declaration && declaration_find_field(declaration, TEXT("udp"), 0) >= 0)
        return false;
    /* A table's key may read the whole event, and is looked up before anything else. */
    return (binder->whole_slot == NO_SLOT || !binder->tables.generation) && !has_dot(paths.time) &&
           !has_dot(paths.source);
}

static struct row_names *create_names(struct region *region, size_t count)
{
    size_t capacity = 2;
    while (capacity < count * CELLS_PER_NAME)
        capacity *= 2;
    struct row_names *names = region_alloc(region, sizeof *names + capacity * sizeof *names->cells, sizeof(void *));
    if (names)
        names->mask = (uint32_t)capacity - 1;
    return names;
}

static struct row_name *require_name(struct row_names *names, struct text name, uint16_t spare)
{
    struct row_name *cell = (struct row_name *)row_names_find(names, name);
    if (!cell->name)
        *cell = (struct row_name){row_name_word(name), name.data, (uint32_t)name.length, spare, ANY_KIND};
    return cell;
}

/* The members of the object at one of the binder's steps, or of the event itself. */
struct level {
    struct row_names *names;
    size_t count;
    uint8_t objects;
};

static struct level *level_at(struct level *levels, const struct binder *binder, const struct binder_step *step)
{
    return step ? &levels[step - binder->steps + 1] : levels;
}

/* Returns the event's own names, with room for `more`. */
static struct row_names *name_steps(struct region *region, const struct binder *binder, uint16_t spare, size_t more)
{
    const struct binder_step *end = binder->steps + binder->mask + 1;
    struct level *levels = calloc((size_t)binder->mask + 2, sizeof *levels);
    if (!levels)
        return NULL;
    levels->count = more;
    for (const struct binder_step *step = binder->steps; step < end; step++)
        level_at(levels, binder, step->parent)->count += step->name.data != NULL;
    for (struct level *level = levels; level <= level_at(levels, binder, end - 1); level++)
        level->names = level->count ? create_names(region, level->count) : NULL;
    for (const struct binder_step *step = binder->steps; step < end && !region->failed; step++) {
        struct level *level = level_at(levels, binder, step->parent);
        if (!step->name.data || !level->names)
            continue;
        struct row_name *name = require_name(level->names, step->name, spare);
        name->slot = step->slot == NO_SLOT ? spare : step->slot;
        name->inside = level_at(levels, binder, step)->names;
        name->number = name->inside ? level->objects++ % 64 : 0;
    }
    struct row_names *names = region->failed ? NULL : levels->names;
    free(levels);
    return names;
}

static uint8_t kinds_held(enum field_kind kind)
{
    unsigned kinds = 1U << VALUE_UNKNOWN;
    for (unsigned held = VALUE_BOOL; held <= VALUE_OBJECT; held++)
        kinds |= (unsigned)field_holds(kind, &(struct value){(uint8_t)held}) << held;
    return (uint8_t)kinds;
}

bool row_plan_compile(struct region *region, const struct binder *binder, const struct declaration *declaration,
                      struct clock_paths paths, struct row_plan *plan)
{
    uint32_t field_count = declaration ? declaration->field_count : 0, filled = 0;
    /* The time and the source have slots of their own, after those that rules read, unless they are among those. */
    bool adds_time = paths.time.length && binder_find_slot(binder, paths.time) == NO_SLOT;
    bool adds_source = paths.source.length && binder_find_slot(binder, paths.source) == NO_SLOT &&
                       !text_equal(paths.source, paths.time);
    uint16_t spare = (uint16_t)(binder->width + adds_time + adds_source);
    struct row_field *fields = REGION_NEW(region, struct row_field, field_count);
    struct row_names *names = name_steps(region, binder, spare, field_count + 1 + (paths.source.length > 0));
    if (!fields || !names)
        return false;
    struct row_name *time = paths.time.length ? require_name(names, paths.time, spare) : NULL;
    struct row_name *source = paths.source.length ? require_name(names, paths.source, spare) : NULL;
    if (adds_time)
        time->slot = binder->width;
    if (adds_source)
        source->slot = spare - 1;
    uint16_t source_slot = source ? source->slot : spare;
    if (binder->reads_udp) { /* the sender fills these slots, so an event with a `udp` of its own is unusual */
        struct row_name *udp = require_name(names, TEXT("udp"), spare);
        *udp = (struct row_name){udp->word, udp->name, udp->length, spare};
    }
    for (uint32_t i = 0; i < field_count; i++) {
        const struct field *field = &declaration->fields[i];
        struct row_name *name = require_name(names, field->name, spare);
        name->kinds = kinds_held(field->kind);
        bool is_only_time =
            name == time && name != source && name->slot == binder->width && field->kind == FIELD_NUMBER;
        fields[i] = (struct row_field){name->slot, is_only_time ? ROW_FIELD_TIME : (uint8_t)field->kind};
        filled += name->slot != spare;
    }
    bool is_short = field_count && field_count < 8 && filled == spare;
    *plan = (struct row_plan){.fingerprint = declaration ? declaration->fingerprint : 0,
                              .field_count = field_count,
                              .fields = fields,
                              .names = names,
                              .full_bitmap = (uint16_t)(is_short ? (1U << field_count) - 1 : UINT16_MAX),
                              .spare = spare,
                              .time_slot = time ? time->slot : spare,
                              .source_slot = source_slot,
                              .whole_slot = binder->whole_slot == NO_SLOT ? spare : binder->whole_slot,
                              .has_gaps = filled < spare,
                              .has_paths = binder->has_paths};
    return true;
}
