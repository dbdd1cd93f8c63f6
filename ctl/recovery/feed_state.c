#include "ctl/recovery/feed_state.h"

#include "base/scope.h"
#include "ctl/recovery/type_history.h"
#include "dataplane/pipeline/saved_sequencer.h"

/* With no checkpoint yet, this many datagrams are followed, and any more that retention has been told to keep. */
#define FIRST_DATAGRAMS 1000000
/* The last of the log, by which a new dataplane knows copies. */
#define RECENT_DATAGRAMS 32768

/* One reading of a part of the log. */
struct pass {
    struct feed_state *feeds;
    uint64_t position, end;
    bool (*take)(struct pass *pass, const struct logged_burst *burst, struct error *error);
    struct logged_epoch epoch;

    struct type_history types;
    const struct catalog *catalog; /* as it was from `generation` until before `next_change` */
    uint32_t generation, next_change;
};

/* Whether some version of a layout, with this name unless that is NULL, has sequence numbers. */
static bool is_numbered(const struct catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog_count(catalog); i++) {
        const struct fixed_layout *layout = catalog_at(catalog, i)->layout;
        if (layout && layout->sequence.place.kind && (!name || text_equal(layout->name, text_of(name))))
            return true;
    }
    return false;
}

static bool has_numbered_listener(const struct catalog *catalog, const struct listener_formats *formats)
{
    for (unsigned i = 0; i < formats->count; i++)
        if (formats->of[i].kind == FORMAT_LAYOUT && is_numbered(catalog, formats->of[i].layout))
            return true;
    return false;
}

static bool read_bursts(struct pass *pass, uint64_t end, struct error *error)
{
    struct feed_state *feeds = pass->feeds;
    struct event_reader *reader = event_reader_create(feeds->store, pass->position, end, error);
    struct logged_burst burst;
    bool read = reader;
    while (read && (read = event_reader_next(reader, &burst, error)) && burst.count) {
        read = pass->take(pass, &burst, error) && feeds->may_go_on(feeds->context, error);
        pass->position = event_reader_position(reader);
    }
    event_reader_free(reader);
    return read;
}

/* Retention does not wait for this on a cluster's node, so it goes on with what is left. */
static bool read_epoch(struct pass *pass, struct error *error)
{
    uint64_t end = LESSER(pass->epoch.end, pass->end);
    pass->position = GREATER(pass->position, pass->epoch.first);
    for (bool failed = false;; failed = true) {
        uint64_t first = event_log_extent(pass->feeds->store).first;
        if (failed && (error->code != STORE_EXPIRED || first <= pass->position))
            return false;
        pass->position = GREATER(pass->position, first);
        if (pass->position >= end || read_bursts(pass, end, error))
            return true;
    }
}

static bool read_log(struct pass *pass, uint32_t first_epoch, struct error *error)
{
    struct feed_state *feeds = pass->feeds;
    for (uint32_t from = first_epoch; event_log_epoch(feeds->store, from, &pass->epoch, error);
         from = pass->epoch.number + 1) {
        if (!pass->epoch.number)
            return true;
        if (has_numbered_listener(feeds->catalog, &pass->epoch.formats) && !read_epoch(pass, error))
            return false;
    }
    return false;
}

static bool load(struct feed_state *feeds, struct error *error)
{
    if (feeds->sequencer)
        return true;
    SCOPED(checkpoint) stored = {0};
    return (feeds->sequencer = sequencer_create(error)) &&
           arena_init(&feeds->scratch, BURST_MAX_DATAGRAMS * SEQUENCE_COPY_BYTES, error) &&
           feed_checkpoint_read(feeds->store, true, &stored, error) &&
           (!stored.state.length || sequencer_load(feeds->sequencer, buffer_text(&stored.state), error));
}

/* With several lanes, the generations of bursts may go back for a moment. */
static bool find_catalog(struct pass *pass, uint32_t generation, struct error *error)
{
    if (generation >= pass->generation && generation < pass->next_change)
        return true;
    pass->generation = type_history_last_change(&pass->types, generation);
    pass->next_change = type_history_next_change(&pass->types, generation);
    return (pass->catalog = type_history_at(&pass->types, generation, error));
}

static bool follow(struct pass *pass, const struct logged_burst *burst, struct error *error)
{
    struct feed_state *feeds = pass->feeds;
    if (UNLIKELY(!feeds->has_changed)) {
        nanos start = clock_monotonic();
        if (!load(feeds, error))
            return false;
        feeds->has_changed = true;
        feeds->replay_time -= clock_monotonic() - start;
    }
    if (UNLIKELY(feeds->checkpoint.cut.epoch != pass->epoch.number)) {
        feeds->checkpoint.cut.epoch = pass->epoch.number;
        sequencer_resume(feeds->sequencer);
    }
    if (!find_catalog(pass, burst->generation, error))
        return false;
    sequencer_follow(feeds->sequencer, &(struct layout_finder){pass->catalog, &pass->epoch.formats}, burst->datagrams,
                     burst->count, burst->arrived, &feeds->scratch);
    return true;
}

static bool catch_up(struct feed_state *feeds, uint64_t end, struct error *error)
{
    struct log_cut *cut = &feeds->checkpoint.cut;
    if (!is_numbered(feeds->catalog, NULL))
        return true;
    if (!feed_checkpoint_read(feeds->store, false, &feeds->checkpoint, error))
        return false;
    if (!cut->epoch)
        cut->position = LESSER(event_log_extent(feeds->store).floor, end - LESSER(end, FIRST_DATAGRAMS));
    struct pass pass = {feeds, cut->position, end, follow, .types = {feeds->catalog, catalog_count(feeds->catalog)}};
    nanos start = clock_monotonic();
    bool done = type_history_load(&pass.types, feeds->store, error) && read_log(&pass, cut->epoch, error);
    feeds->replay_time += clock_monotonic() - start;
    type_history_free(&pass.types);
    cut->position = GREATER(cut->position, end);
    return done;
}

bool feed_state_checkpoint(struct feed_state *feeds, uint64_t end, struct error *error)
{
    if (!catch_up(feeds, end, error))
        return false;
    if (!feeds->has_changed)
        return true;
    sequencer_save(feeds->sequencer, &feeds->checkpoint.state);
    return feed_checkpoint_commit(feeds->store, &feeds->checkpoint, error) || error->code == STORE_DISK_FULL;
}

/* By the newest layouts, since those will read the copies. */
static bool note_recent(struct pass *pass, const struct logged_burst *burst, UNUSED struct error *error)
{
    struct layout_finder finder = {pass->feeds->catalog, &pass->epoch.formats};
    for (size_t i = 0; i < burst->count; i++)
        sequencer_note_recent(pass->feeds->sequencer, &finder, &burst->datagrams[i]);
    return true;
}

bool feed_state_export(struct feed_state *feeds, struct buffer *out, struct error *error)
{
    const struct log_cut *cut = &feeds->checkpoint.cut;
    if (!cut->epoch)
        return true;
    struct pass pass = {feeds, cut->position - LESSER(cut->position, RECENT_DATAGRAMS), cut->position, note_recent};
    if (!load(feeds, error) || !read_log(&pass, 0, error))
        return false;
    sequencer_resume(feeds->sequencer);
    sequencer_save(feeds->sequencer, out);
    return !out->failed || error_no_memory(error);
}

void feed_state_free(struct feed_state *feeds)
{
    sequencer_free(feeds->sequencer);
    arena_destroy(&feeds->scratch);
    buffer_free(&feeds->checkpoint.state);
}
