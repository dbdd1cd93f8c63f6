/* `throughput`: a search for the highest rate at which nothing is lost. */
#include "dataplane/port/eal.h"
#include "perf/live/rig.h"
#include "perf/measures.h"

#define FLAT_OUT_TRIALS 3
#define HALVINGS 7
#define QUIET_TIME (500 * MILLISECOND)

struct trial {
    double offered; /* 0 is as fast as the port takes them */
    double rate;    /* at which they really went */
    uint64_t sent, replies, lost;
    uint64_t waits; /* times that the port was full */
};

static void send_for(struct rig *rig, nanos duration, struct trial *trial)
{
    const struct workload *workload = rig->workload;
    struct text payloads[WIRE_BURST];
    size_t next = 0;
    nanos start = clock_monotonic(), elapsed = 0;
    for (; elapsed < duration && !interrupted(); elapsed = clock_monotonic() - start) {
        size_t count = LESSER(WIRE_BURST, workload->event_count - next);
        if (trial->offered)
            count = LESSER(count, (uint64_t)(trial->offered * (double)elapsed / SECOND) + 1 - trial->sent);
        for (size_t i = 0; i < count; i++)
            payloads[i] = workload_message(workload, next + i);
        size_t taken = count ? wire_send(rig->wire, payloads, count) : 0;
        trial->waits += taken < count;
        trial->sent += taken;
        next = next + taken == workload->event_count ? 0 : next + taken;
        for (size_t got = WIRE_BURST; got == WIRE_BURST; trial->replies += got)
            got = wire_receive(rig->wire, payloads);
    }
    trial->rate = (double)trial->sent * SECOND / (double)elapsed;
}

static void receive_for(struct rig *rig, nanos duration, struct trial *trial)
{
    struct text payloads[WIRE_BURST];
    for (nanos end = clock_monotonic() + duration; clock_monotonic() < end;)
        trial->replies += wire_receive(rig->wire, payloads);
}

static uint64_t shortfall(uint64_t expected, uint64_t got)
{
    return expected > got ? expected - got : 0;
}

/* Waits for what is still on its way. `before` is NULL for the echo. */
static bool count_losses(struct rig *rig, const struct appliance_counts *before, struct trial *trial,
                         struct error *error)
{
    trial->lost = UINT64_MAX;
    for (nanos changed = clock_monotonic(); trial->lost && clock_monotonic() - changed < QUIET_TIME;) {
        struct appliance_counts now;
        receive_for(rig, 10 * MILLISECOND, trial);
        if (before && !rig_counts(rig, &now, error))
            return false;
        uint64_t lost = !before ? shortfall(trial->sent, trial->replies)
                                : shortfall(trial->sent, now.datagrams - before->datagrams) +
                                      shortfall(now.notifications - before->notifications, trial->replies) +
                                      (now.spoilt - before->spoilt) + shortfall(now.unlogged, before->unlogged);
        if (lost != trial->lost)
            changed = clock_monotonic();
        trial->lost = lost;
    }
    return true;
}

static bool run_trial(struct rig *rig, bool appliance, nanos duration, struct trial *trial, struct error *error)
{
    struct appliance_counts before;
    if (appliance && !rig_counts(rig, &before, error))
        return false;
    send_for(rig, duration, trial);
    return count_losses(rig, appliance ? &before : NULL, trial, error) && not_interrupted(error);
}

static bool run_recorded_trial(struct rig *rig, bool appliance, struct trial *trial, json_t *result,
                               struct error *error)
{
    if (!run_trial(rig, appliance, (nanos)(OR_DEFAULT(rig->options->seconds, 2) * SECOND), trial, error))
        return false;
    progress("%s: %s a second, %s lost", appliance ? "trawld" : "bare loop", figures_format(trial->rate).string,
             figures_format((double)trial->lost).string);
    json_array_append_new(json_object_get(result, "trials_per_s"), json_real(trial->rate));
    json_array_append_new(json_object_get(result, "trials_lost"), json_integer((json_int_t)trial->lost));
    return true;
}

static bool bisect(struct rig *rig, bool appliance, double too_high, json_t *result, struct error *error)
{
    double low = 0, best = 0;
    for (int i = 0; i < HALVINGS; i++) {
        struct trial trial = {.offered = (low + too_high) / 2};
        if (!run_recorded_trial(rig, appliance, &trial, result, error))
            return false;
        *(trial.lost ? &too_high : &low) = trial.offered;
        if (!trial.lost)
            best = GREATER(best, trial.rate);
    }
    figures_set(result, "events_per_s", best);
    json_object_set_new(result, "limited_by", json_string("loss"));
    return best || error_set(error, "something was lost at every rate down to %.0f a second", too_high);
}

static bool search(struct rig *rig, bool appliance, json_t *result, struct error *error)
{
    /* Warms the caches, and has each end find the other by ARP. */
    if (!run_trial(rig, appliance, 100 * MILLISECOND, &(struct trial){.offered = 10000}, error))
        return false;
    double rates[FLAT_OUT_TRIALS];
    uint64_t waits = 0;
    for (int i = 0; i < FLAT_OUT_TRIALS; i++) {
        struct trial trial = {0};
        if (!run_recorded_trial(rig, appliance, &trial, result, error))
            return false;
        if (!trial.sent)
            return error_set(error, "the port took no packets");
        if (trial.lost)
            return bisect(rig, appliance, trial.rate, result, error);
        rates[i] = trial.rate;
        waits += trial.waits;
    }
    figures_set(result, "events_per_s", figures_median(rates, FLAT_OUT_TRIALS));
    json_object_set_new(result, "limited_by", json_string(waits ? "flow control" : "the sender"));
    return true;
}

static bool measure_end(struct rig *rig, bool appliance, json_t *result, struct error *error)
{
    if (!(appliance ? rig_start_appliance(rig, rig->workload->unit->rule_count, error) : rig_start_echo(rig, error)))
        return false;
    json_t *part = json_pack("{s[] s[]}", "trials_per_s", "trials_lost");
    json_object_set_new(result, appliance ? "trawl" : "bare", part);
    if (appliance)
        json_object_set_new(part, "event_log", json_boolean(rig->event_log));
    bool ok = thread_pin(rig->cpus.sender, error) && search(rig, appliance, part, error);
    rig_stop(rig);
    return ok;
}

bool measure_throughput(const struct options *options, const struct workload *workload, json_t *result,
                        struct error *error)
{
    SCOPED(rig) rig;
    bool ok = rig_open(&rig, options, workload, "memif", result, error) &&
              (!rig_has_echo(&rig) || measure_end(&rig, false, result, error)) &&
              (!rig_has_appliance(&rig) || measure_end(&rig, true, result, error));
    if (ok && rig_has_echo(&rig) && rig_has_appliance(&rig))
        figures_set(result, "share_of_bare",
                    figures_get(result, "trawl/events_per_s") / figures_get(result, "bare/events_per_s"));
    return ok;
}
