/* Random rules of every form, which feed each other across partitions. TRAWL_CLUSTER_SEED chooses them. */
#include "base/hash.h"
#include "tests/cluster/site.h"
#include "tests/crash/plot.h"

#define EVENTS_PER_PART 200

static struct process *publish_part(struct plot *plot, const struct appliance *node, bool last)
{
    plot_add_part(plot, EVENTS_PER_PART, last);
    return process_start(ARGS(e2e_program("trawlctl"), "publish", plot->path, "--reliable", "--spool",
                              e2e_path("spool"), "--rate", "1000", "--server", node->url),
                         NULL);
}

static void finish(struct process *publisher)
{
    cr_assert_eq(process_wait(publisher), 0, "%s", process_err(publisher));
}

Test(layers, random_rules_give_the_matches_of_one_appliance_through_the_death_of_a_node)
{
    struct plot plot = {hash_word(e2e_setting("TRAWL_CLUSTER_SEED", 1))};
    struct site site = site_start(ARGS("--clock", "event", "--lateness", "0s"));
    plot_add_layers(&plot, site.c);
    finish(publish_part(&plot, site.a, false));

    long long before = appliance_stat(site.a, "reliable_messages");
    struct process *publisher = publish_part(&plot, site.a, false);
    WAIT_UNTIL(appliance_stat(site.a, "reliable_messages") > before + 2 || !process_running(publisher));
    appliance_kill(site.b);
    finish(publisher);
    appliance_restart(site.b);
    finish(publish_part(&plot, site.a, true));

    size_t count = json_array_size(plot_expected(&plot, "0s"));
    WAIT_UNTIL(json_array_size(appliance_notifications(site.b, "")) >= count ||
               clock_monotonic() - wait_start > 20 * SECOND);
    plot_compare(&plot, "0s", appliance_notifications(site.b, ""), process_err(site.b->process));
    plot_free(&plot);
}
