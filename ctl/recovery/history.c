#include "ctl/recovery/history.h"

#include "base/hash.h"
#include "codec/encode.h"
#include "codec/json.h"
#include "ctl/recovery/feeders.h"
#include "ctl/recovery/history_token.h"
#include "ctl/recovery/message_scan.h"

#include <inttypes.h>
#include <stdlib.h>

struct history {
    struct history_token token; /* after the last result, given or passed over */
    uint64_t seal;
    uint64_t to_pass, remaining;
    struct buffer *out;
    bool overflowed, warned_of_gap, warned_of_limit, warned_of_missing;
    struct burst_source *source;

    struct rule_install *rules;
    struct replayer *replayer;
    struct xpath *xpath;
    struct message_scan *scan;
};

/* Counts a result, and returns whether to write it. */
static bool admit(struct history *history)
{
    history->token.skip++;
    if (history->to_pass) {
        history->to_pass--;
        return false;
    }
    history->overflowed |= history->remaining && history->out->length > HISTORY_MAX_STEP_BYTES;
    if (!history->remaining || history->overflowed)
        return false;
    history->remaining--;
    return true;
}

static void end_result(struct history *history)
{
    buffer_add_text(history->out, TEXT(",\"token\":\""));
    history_token_write(history->out, &history->token, history->seal);
    buffer_add_text(history->out, TEXT("\"}\n"));
}

static void take_match(void *context, const struct notification *notification)
{
    struct history *history = context;
    if (!admit(history))
        return;
    encode_notification(history->out, ENCODING_JSON, notification, NULL);
    history->out->length -= !history->out->failed; /* the closing brace */
    end_result(history);
}

static void take_message(struct history *history, const struct scanned_message *message)
{
    struct buffer *out = history->out;
    if (!admit(history))
        return;
    buffer_add_text(out, TEXT("{\"event\":\""));
    event_id_write(out, &message->id);
    buffer_add_text(out, TEXT("\",\"time\":\""));
    timestamp_write(out, message->time);
    buffer_add_text(out, TEXT("\",\"message\":"));
    json_write_string(out, message->xml);
    end_result(history);
}

static void warn_once(struct history *history, bool *warned, const char *code, const char *message)
{
    if (*warned)
        return;
    buffer_printf(history->out, "{\"warning\":{\"code\":\"%s\",\"message\":", code);
    json_write_string(history->out, text_of(message));
    buffer_add_text(history->out, TEXT("}}\n"));
    *warned = true;
}

static void warn_of_gap(struct history *history)
{
    warn_once(history, &history->warned_of_gap, "log_gap",
              "some events in this range were not logged, because the disk was slow or full or the log was off, or "
              "--retain-type has deleted them");
}

static void move_anchor(struct history *history, struct log_cut anchor)
{
    if (history->source || anchor.position == history->token.anchor.position)
        return;
    history->token.anchor = anchor;
    history->token.skip = 0;
}

static enum replay_step step_rules(struct history *history, struct error *error)
{
    enum replay_step step = replayer_step(history->replayer, error);
    if (step == REPLAY_DONE)
        replayer_finish(history->replayer);
    if (step == REPLAY_FAILED)
        return step;
    struct replay_facts facts = replayer_facts(history->replayer);
    if (facts.forgetful)
        move_anchor(history, facts.reached);
    if (facts.after_gap)
        warn_of_gap(history);
    if (facts.limit_hits)
        warn_once(history, &history->warned_of_limit, "rule_limit",
                  "a rule ran into one of the appliance's limits on state, work or matches, and may miss matches");
    return step;
}

static enum replay_step step_messages(struct history *history, struct error *error)
{
    struct scanned_message message;
    enum replay_step step = message_scan_step(history->scan, &message, error);
    if (step != REPLAY_MORE)
        return step;
    move_anchor(history, (struct log_cut){.position = message.position});
    if (message.after_gap)
        warn_of_gap(history);
    bool selected = false;
    if (message.xml.length && !xpath_test(history->xpath, message.xml, &selected, error))
        return REPLAY_FAILED;
    if (selected)
        take_message(history, &message);
    return REPLAY_MORE;
}

enum replay_step history_step(struct history *history, struct buffer *out, struct error *error)
{
    if (!history->remaining)
        return REPLAY_DONE;
    history->out = out;
    if (history->source && history->source->missing.message[0])
        warn_once(history, &history->warned_of_missing, "node_missing", history->source->missing.message);
    enum replay_step step = history->scan ? step_messages(history, error) : step_rules(history, error);
    if (!history->overflowed)
        return step;
    error_format(error, 0,
                 "one burst of events made more than the limit of %zu MiB of results; go on from the last token",
                 HISTORY_MAX_STEP_BYTES / MIB);
    return REPLAY_FAILED;
}

static bool check_kept(struct store *store, uint64_t position, struct error *error)
{
    uint64_t first = event_log_extent(store).first;
    if (position >= first)
        return true;
    struct buffer time = LOCAL_BUFFER(64);
    timestamp_write(&time, event_log_expired_until(store));
    return error_set_code(error, STORE_EXPIRED,
                          "retention has deleted %" PRIu64 " logged messages that this token needs, with events up to "
                          "%s; ask again without the token",
                          first - position, buffer_string(&time));
}

/* A source has no positions to go on from, so each page reads it from the start. The token's anchor is then its
 * fingerprint, and the end is the wall time of the first page. */
static bool open_source(struct history *history, struct text given, struct error *error)
{
    struct history_token *token = &history->token;
    struct burst_source *source = history->source;
    token->end = (struct log_cut){.event_clock = true, .clock = clock_wall()};
    if ((given.data && !history_token_parse(given, history->seal, token, error)) ||
        !source->open(source, token->range, token->end.clock, error))
        return false;
    if (given.data && token->anchor.position != source->fingerprint)
        return error_set_code(error, STORE_EXPIRED,
                              "retention has deleted events that this token needs, or a node has come or gone; ask "
                              "again without the token");
    token->anchor.position = source->fingerprint;
    history->to_pass = token->skip;
    token->skip = 0;
    return true;
}

static bool find_place(struct history *history, const struct history_query *query, struct error *error)
{
    struct history_token *token = &history->token;
    *token = (struct history_token){query->range, LOG_CUT_START, 0, LOG_CUT_START};
    history->seal = hash_combine(hash_text(text_of(store_token(query->store, 0).text)), hash_text(query->source));
    history->seal += query->feeders ? query->feeders->fingerprint : 0;
    if (history->source)
        return open_source(history, query->token, error);
    if (query->token.data ? !history_token_parse(query->token, history->seal, token, error) ||
                                !check_kept(query->store, token->anchor.position, error)
                          : !time_find_start(query->store, token->range.since, &token->anchor.position, error))
        return false;
    history->to_pass = token->skip;
    token->skip = 0;
    return token->end.event_clock || log_cut_update(query->store, &token->end, error);
}

static bool start_rules(struct history *history, const struct history_query *query, struct replay_options options,
                        struct error *error)
{
    const struct rdl_unit *unit = query->unit;
    size_t feeders = query->feeders ? query->feeders->installs.count : 0;
    history->rules = options.rules = calloc(unit->rule_count + feeders + 1, sizeof *options.rules);
    if (!history->rules)
        return error_no_memory(error);
    /* A match's id is then the same in every query with that rule, and differs from those of live rules. */
    for (size_t i = 0; i < unit->rule_count; i++)
        history->rules[i] =
            (struct rule_install){hash_text(unit->rules[i].source), 1, unit->rules[i].name, unit->rules[i].program};
    for (size_t i = 0; i < feeders; i++)
        history->rules[unit->rule_count + i] = query->feeders->installs.items[i];
    options.rule_count = unit->rule_count + feeders;
    struct checkpoint start = {history->token.anchor, .settings.event_clock = history->token.anchor.event_clock};
    if (history->source)
        start = (struct checkpoint){LOG_CUT_START, .settings = history->source->settings};
    history->replayer = replayer_create(&options, &start, error);
    return history->replayer && replayer_aim(history->replayer, history->token.end, error);
}

static bool start(struct history *history, const struct history_query *query, struct error *error)
{
    history->remaining = query->limit;
    history->xpath = query->xpath;
    history->source = query->source_of_events;
    if (!find_place(history, query, error))
        return false;
    const struct history_token *token = &history->token;
    struct replay_options options = {query->store, query->catalog, query->stored_types, .hindsight = true,
                                     token->range, query->limits,  take_match,          history};
    options.source = history->source;
    options.tables = query->tables;
    options.ignores_deleted = query->ignores_deleted;
    if (query->unit)
        return start_rules(history, query, options, error);
    history->scan = message_scan_create(&options, token->anchor.position, token->end.position, error);
    return history->scan;
}

struct history *history_create(const struct history_query *query, struct error *error)
{
    struct history *history = calloc(1, sizeof *history);
    if (history ? start(history, query, error) : error_no_memory(error))
        return history;
    history_free(history);
    return NULL;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    replayer_free(history->replayer);
    message_scan_free(history->scan);
    free(history->rules);
    free(history);
}
