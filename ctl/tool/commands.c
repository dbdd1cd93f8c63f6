#include "ctl/tool/commands.h"

#define ANY SIZE_MAX

const struct command commands[] = {
    {"check", "FILE...", 1, ANY, 0, command_check, "Compile rule files, and show their errors and warnings",
     "Needs no appliance. Each file is compiled by itself.\n",
     "  trawlctl check rules.rdl\n"
     "  echo 'rule hot onEvent heat h getData h.value' | trawlctl check -\n"},
    {"run", "RULES... EVENTS...", 2, ANY, RUN_OPTIONS, command_run, "Match files of events, with no appliance",
     "Events may be JSON, ACL, XML, binary, CSV, TSV, syslog, Zeek logs, a capture or plain text, compressed or not.\n"
     "Files are matched in order of time, and a pipe as it comes.\n"
     "A file named - is standard input. A bad record is reported and skipped, and makes the exit status 1.\n",
     "  trawlctl run rules.rdl events.jsonl\n"
     "  trawlctl run rules.rdl weather.csv --type Obs --time time_hour\n"
     "  trawlctl run rules.rdl cloudtrail.json.gz --type Call --records Records\n"
     "  trawlctl run rules.rdl conn.log --load Blocked=blocklist.txt\n"
     "  tail -f auth.log | trawlctl run rules.rdl - --type Log --clock arrival\n"},
    {"test", "PATH...", 1, ANY, 0, command_test, "Check that rules give the matches that are kept beside them",
     "Needs no appliance. A test of NAME.rdl is NAME.events.jsonl, or events in any other format, and\n"
     "NAME.expected.jsonl. For more tests of it, use NAME.CASE in place of NAME. NAME.args may hold options of `run`.\n"
     "A path is a folder to search, a rule file or one file of expected matches.\n",
     "  trawlctl run hot.rdl hot.events.jsonl > hot.expected.jsonl\n"
     "  trawlctl test rules/\n"},
    {"decode", "FILE", 1, 1, OPTION_BIT(RULES) | FILE_OPTIONS, command_decode,
     "Show the act, parameters and events of a message",
     "Takes what `run` takes, and also a saved HTTP request. Binary events need their declarations, from --rules\n"
     "or --server.\n",
     "  trawlctl decode message.acl\n"
     "  echo '(heat 27)' | trawlctl decode - --rules rules.rdl\n"},
    {"rule add", "FILE", 1, 1, OPTION_BIT(REPLACE) | OPTION_BIT(SINCE), command_rule_add,
     "Add a file's declarations and rules, all or none",
     "When it returns, the rules are stored and live. With --since they first match the logged events, and those\n"
     "matches are stored too.\n",
     "  trawlctl rule add rules.rdl\n"
     "  trawlctl rule add rules.rdl --replace\n"
     "  trawlctl rule add rules.rdl --since 1h\n"},
    {"rule apply", "PATH...", 1, ANY, OPTION_BIT(PRUNE) | OPTION_BIT(DRY_RUN), command_rule_apply,
     "Make the rules equal these files or folders, all or none",
     "It shows what differs. Rules that do not differ are untouched, and disabled ones stay disabled.\n",
     "  trawlctl rule apply rules/ --prune --dry-run\n"
     "  trawlctl rule apply rules/ --prune\n"},
    {"rule disable", "NAME...", 1, ANY, OPTION_BIT(OWNER), command_rule_disable,
     "Stop rules from matching, all or none",
     "They keep their text and their subscriptions, and drop the events that they hold.\n",
     "  trawlctl rule disable noisy\n"},
    {"rule enable", "NAME...", 1, ANY, OPTION_BIT(OWNER), command_rule_enable, "Let disabled rules match again",
     "They see only the events that come from now on.\n", "  trawlctl rule enable noisy\n"},
    {"rule list", "", 0, 0, 0, command_rule_list, "List the rules, with their matches and state",
     "SKIPPED counts events whose key was unknown. LIMITS names any limit that a rule has hit.\n",
     "  trawlctl rule list\n"
     "  trawlctl rule list --json | jq 'select(.matches == 0).name'\n"},
    {"rule show", "NAME", 1, 1, OPTION_BIT(OWNER), command_rule_show, "Show a rule's text and counts", NULL,
     "  trawlctl rule show hot\n"},
    {"rule explain", "NAME", 1, 1, OPTION_BIT(DOT) | OPTION_BIT(OWNER), command_rule_explain,
     "Say how a rule is matched: what is indexed, held and shared", NULL,
     "  trawlctl rule explain unpaid\n"
     "  trawlctl rule explain unpaid --dot | dot -Tsvg > unpaid.svg\n"},
    {"rule why", "NAME EVENT", 2, 2, OPTION_BIT(OWNER) | FILE_OPTIONS, command_rule_why,
     "Say why an event did or did not match a rule",
     "EVENT is the id of a logged event, or a file that `run` would take. Each event of a file is explained as if\n"
     "the file were all that had come, and nothing is published.\n",
     "  trawlctl rule why unpaid 0.1.0.27.0\n"
     "  echo '{\"type\":\"heat\",\"value\":21}' | trawlctl rule why hot -\n"},
    {"rule rm", "NAME...", 1, ANY, OPTION_BIT(OWNER), command_rule_rm, "Remove rules, all or none",
     "Their subscriptions end. Their stored matches stay.\n", "  trawlctl rule rm hot cold\n"},
    {"type list", "", 0, 0, 0, command_type_list, "List the declared event types", NULL, "  trawlctl type list\n"},
    {"type show", "NAME", 1, 1, 0, command_type_show, "Show a type's declaration", NULL,
     "  trawlctl type show HeatEvent\n"},
    {"table list", "", 0, 0, 0, command_table_list, "List the declared tables, with their rows and memory", NULL,
     "  trawlctl table list\n"},
    {"table show", "NAME [KEY]", 1, 2, OPTION_BIT(LIMIT), command_table_show,
     "Show a table's rows, or the row for a key",
     "In a table of networks, an address finds the row that a rule would.\n",
     "  trawlctl table show Blocked 198.51.100.7\n"
     "  trawlctl table show Blocked --json > blocked.jsonl\n"},
    {"table load", "NAME FILE...", 2, ANY, FILE_OPTIONS & ~(OPTION_BIT(TYPE) | OPTION_BIT(CAPTURE_PORT)),
     command_table_load, "Replace all of a table's rows at once",
     "A file may be CSV with a header, JSON, or a list with a key on each line, compressed or not. Of two rows with "
     "one\n"
     "key, the later stands. With one bad row, nothing is loaded.\n",
     "  trawlctl table load Staff staff.csv\n"
     "  curl -fsS https://feeds.example/drop.txt | trawlctl table load Blocked -\n"},
    {"table put", "NAME ROW...", 2, ANY, OPTION_BIT(TTL), command_table_put,
     "Add rows, or replace those with the same keys",
     "A row is a JSON object, a key alone, or all its cells with commas between. With - they come from standard "
     "input.\n",
     "  trawlctl table put Blocked '{\"net\":\"198.51.100.7\",\"reason\":\"scanner\"}' --ttl 1h\n"
     "  trawlctl table put Blocked 203.0.113.0/24,botnet\n"},
    {"table rm", "NAME KEY...", 2, ANY, 0, command_table_rm, "Remove the rows with these keys", NULL,
     "  trawlctl table rm Blocked 203.0.113.0/24\n"},
    {"table clear", "NAME", 1, 1, 0, command_table_clear, "Remove all of a table's rows", NULL,
     "  trawlctl table clear Blocked\n"},
    {"table drop", "NAME", 1, 1, 0, command_table_drop, "Remove a table and its declaration",
     "It is refused while a rule reads the table.\n", "  trawlctl table drop Blocked\n"},
    {"publish", "FILE...", 1, ANY,
     OPTION_BIT(ENCODING) | OPTION_BIT(RATE) | OPTION_BIT(UDP) | OPTION_BIT(RELIABLE) | OPTION_BIT(TIMEOUT) |
         OPTION_BIT(SPOOL) | FILE_OPTIONS,
     command_publish, "Send files of events to the appliance",
     "Takes the files that `run` takes. It sends no faster than the appliance reads, and returns when all has been\n"
     "received. With --udp and no server to ask, it cannot know what arrived.\n"
     "With --reliable it sends again what is lost, waits for an appliance that is down, and exits 0 only when every\n"
     "event is acknowledged.\n",
     "  trawlctl publish events.jsonl\n"
     "  trawlctl publish orders.jsonl --reliable --spool orders.spool\n"
     "  trawlctl publish quotes.csv --type Quote --encoding binary --rate 10000\n"
     "  echo '(heat 27)' | trawlctl publish - --udp 127.0.0.1:7400\n"},
    {"watch", "[RULE...]", 0, ANY,
     OPTION_BIT(FROM) | OPTION_BIT(NO_FOLLOW) | OPTION_BIT(COUNT) | OPTION_BIT(OWNER) | OPTION_BIT(LABEL),
     command_watch, "Show matches as they happen, or stored ones",
     "A RULE may be a glob, such as 'auth_*'.\n"
     "If the connection drops, it resumes where it stopped. In JSON, each match has a `token` to give to --from.\n",
     "  trawlctl watch\n"
     "  trawlctl watch hot cold --from start --no-follow\n"
     "  trawlctl watch --label severity=high\n"
     "  trawlctl watch unpaid --count 1 --json\n"},
    {"history", "(--rule FILE | --xpath EXPR)", 0, 0,
     OPTION_BIT(RULE) | OPTION_BIT(XPATH) | OPTION_BIT(SINCE) | OPTION_BIT(UNTIL) | OPTION_BIT(LIMIT) |
         OPTION_BIT(FROM),
     command_history, "Run rules or an XPath expression over the logged events",
     "Nothing is added or stored. In JSON, each result has a `token`; give it to --from for the results after it.\n",
     "  trawlctl history --rule rules.rdl --since 1h\n"
     "  trawlctl history --rule rules.rdl --since 2026-01-05 --until 2026-01-05T12:00:00Z --limit 100\n"
     "  trawlctl history --xpath \"//content[contains(., 'heat')]\"\n"},
    {"event show", "ID...", 1, ANY, 0, command_event_show, "Show logged events, by the ids that a match lists",
     "Each is read from the event log, as its listener read it when it came.\n",
     "  trawlctl event show 0.1.0.27.0\n"
     "  trawlctl watch unpaid --count 1 --json | jq -r '.events[]' | xargs trawlctl event show\n"},
    {"delta import", "DIR", 1, 1, OPTION_BIT(BASE) | OPTION_BIT(CHARSET), command_delta_import,
     "Turn a folder of HTML pages into Link events",
     "Writes one JSON event for each link, with the link's text as its label. It fetches nothing.\n",
     "  trawlctl delta import /usr/share/doc/sqlite3 > links.jsonl\n"
     "  trawlctl delta import public --base https://example.org/ | trawlctl publish - --reliable\n"},
    {"delta", "QUERY", 1, 1,
     OPTION_BIT(EDGES) | OPTION_BIT(SINCE) | OPTION_BIT(UNTIL) | OPTION_BIT(FILE) | OPTION_BIT(DOT) |
         OPTION_BIT(TIMEOUT) | OPTION_BIT(MEMORY) | OPTION_BIT(RULES) | FILE_OPTIONS,
     command_delta, "Query the graph that linked events make",
     "A vertex is the set of its labelled edges. The query is in Delta, and - reads it from standard input.\n"
     "It reads the appliance's logged events, or a file, and never the web. See also `trawlctl delta import "
     "--help`.\n",
     "  trawlctl delta 'TC(\"web1\")' --edges 'Connection(src, port, dst)' --since 1h\n"
     "  trawlctl delta '{x | x in All & \"index.html\" is in TC(x)}' --file links.jsonl\n"
     "  trawlctl delta '{l: y | l: y in TC(\"a\") & Occur(\"news\", l)}' --dot | dot -Tsvg > news.svg\n"},
    {"subscribe", "[RULE...] --to URL", 0, ANY, SINK_OPTIONS | OPTION_BIT(LABEL) | OPTION_BIT(FROM) | OPTION_BIT(OWNER),
     command_subscribe, "Have a rule's matches sent to an address",
     "A RULE may be a glob, such as 'auth_*', which also covers rules added later; '*' is all rules.\n"
     "With --label, a rule must have each NAME, with one of the values that are given for it; RULE may be left out.\n"
     "The address must be on loopback or within trawld's --allow-deliver. Credentials are never shown again.\n"
     "With --from, any subscriber but a udp:// one first gets the stored matches after that place.\n",
     "  trawlctl subscribe hot --to udp://127.0.0.1:9000\n"
     "  trawlctl subscribe '*' --to http://127.0.0.1:8080/alerts --lease 1h\n"
     "  trawlctl subscribe 'auth_*' --to udp://127.0.0.1:514 --encoding syslog\n"
     "  trawlctl subscribe '*' --to tls://logs.example.com:6514 --encoding syslog --to-ca ca.pem\n"
     "  trawlctl subscribe '*' --to http://127.0.0.1:8080/bulk --batch 1000\n"
     "  trawlctl subscribe --label severity=high --to http://127.0.0.1:9093 --encoding alertmanager\n"
     "  trawlctl subscribe hot --to http://127.0.0.1:8080/tickets --template ticket.json\n"
     "  trawlctl subscribe 'page_*' --to https://alerts.example.com/in --header @secret-headers.txt\n"},
    {"unsubscribe", "ID", 1, 1, 0, command_unsubscribe, "End a subscription", NULL, "  trawlctl unsubscribe 3\n"},
    {"subscription list", "", 0, 0, 0, command_subscription_list, "List the subscriptions", NULL,
     "  trawlctl subscription list\n"},
    {"subscription renew", "ID", 1, 1, CREDENTIAL_OPTIONS | OPTION_BIT(LEASE) | OPTION_BIT(TO) | OPTION_BIT(FROM),
     command_subscription_renew, "Start a subscription's lease again, or move it",
     "With --to, matches go to the new address. Unless it is udp://, it goes on where it was, or after --from.\n"
     "Headers, a config and certificates are replaced if given. They must be given again when it moves to another "
     "server.\n",
     "  trawlctl subscription renew 3 --lease 2h\n"
     "  trawlctl subscription renew 3 --to http://127.0.0.1:8081/alerts --from \"$token\"\n"},
    {"subscription failed", "ID", 1, 1, 0, command_subscription_failed, "List the matches that a subscriber refused",
     "An http:// subscriber that keeps refusing one match, as with status 400, is sent the later ones, and that match\n"
     "is set aside. With --json, the whole matches are shown.\n",
     "  trawlctl subscription failed 3\n"},
    {"subscription retry", "ID", 1, 1, 0, command_subscription_retry, "Send the matches that were refused again",
     "A match leaves the list when the subscriber takes it.\n", "  trawlctl subscription retry 3\n"},
    {"token add", "FILE NAME ROLES", 3, 3, 0, command_token_add, "Make a bearer token, for trawld --tokens FILE",
     "Needs no appliance. ROLES are admin, subscribe or publish, with commas between. The token is printed once, and\n"
     "its digest is added to FILE, which a running trawld reads again by itself. To withdraw one, delete its line.\n",
     "  trawlctl token add tokens ops admin > ops.token\n"
     "  trawlctl token add /etc/trawl/tokens dashboard subscribe,publish\n"},
    {"channel tree", "[PATH]", 0, 1, 0, command_channel_tree, "Show the channels that events are sorted into",
     "The tree grows from what rules ask for and what is sent. Rates are estimated from a sample.\n",
     "  trawlctl channel tree\n"
     "  trawlctl channel tree Job/country=Ireland\n"},
    {"channel watch", "PATH", 1, 1, OPTION_BIT(COUNT), command_channel_watch, "Show a channel's events as they come",
     "The channel need not exist yet. It holds all the events of the channels below it, each once.\n",
     "  trawlctl channel watch Job/country=Ireland\n"
     "  trawlctl channel watch 'Job/weight<10' --count 5\n"},
    {"channel subscribe", "PATH --to URL", 1, 1, SINK_OPTIONS, command_channel_subscribe,
     "Have a channel's events sent to an address", "The subscription is listed, renewed and ended as any other is.\n",
     "  trawlctl channel subscribe Job/country=Ireland/city=Galway --to udp://127.0.0.1:9000\n"},
    {"channel add", "PATH", 1, 1, 0, command_channel_add, "Make a channel, and pin it",
     "A path is a type, then up to eight tests with = != < <= > or >=.\n",
     "  trawlctl channel add 'Job/country=Ireland/weight<10'\n"},
    {"channel pin", "PATH", 1, 1, 0, command_channel_pin, "Keep a channel from being pruned", NULL,
     "  trawlctl channel pin Job/country=Ireland\n"},
    {"channel unpin", "PATH", 1, 1, 0, command_channel_unpin, "Let a channel be pruned once it is unused", NULL,
     "  trawlctl channel unpin Job/country=Ireland\n"},
    {"channel rm", "PATH", 1, 1, 0, command_channel_rm, "Remove a channel and those below it",
     "It fails if any of them has a subscriber, or one below it is pinned.\n",
     "  trawlctl channel rm Job/country=Ireland\n"},
    {"backup", "FILE", 1, 1, 0, command_backup, "Save all that a running appliance has stored",
     "The backup is of one instant, and matching goes on meanwhile. A file named - is standard output.\n",
     "  trawlctl backup monday.trawl\n"
     "  trawlctl backup - | gzip > monday.trawl.gz\n"},
    {"restore", "FILE --data DIR", 1, 1, OPTION_BIT(DATA), command_restore, "Make a data folder from a backup",
     "Needs no appliance. The folder must be new or empty. A damaged backup is refused, and leaves nothing behind.\n",
     "  trawlctl restore monday.trawl --data /var/lib/trawl && trawld --data /var/lib/trawl\n"
     "  zcat monday.trawl.gz | trawlctl restore - --data restored\n"},
    {"stats", "", 0, 0, 0, command_stats, "Show the appliance's counters",
     "The table leaves out reasons for dropping that have not occurred.\n",
     "  trawlctl stats\n"
     "  trawlctl stats --json | jq .drops\n"},
    {"top", "", 0, 0, OPTION_BIT(INTERVAL) | OPTION_BIT(COUNT), command_top,
     "Show rates, latency, drops, core load, ring depth and the busiest rules",
     "On a terminal it fills the screen until you press q. Into a pipe it writes a JSON object for each interval.\n",
     "  trawlctl top\n"
     "  trawlctl top --interval 10s | jq .latency_us.p99\n"
     "  trawlctl top --count 1 --table >report.txt\n"},
    {"doctor", "", 0, 0, OPTION_BIT(PORT) | OPTION_BIT(CORES) | OPTION_BIT(ROOT), command_doctor,
     "Check this machine's hugepages, IOMMU, NICs, NUMA nodes and cores",
     "It changes nothing, and prints the commands that would. Without --port it surveys every NIC.\n"
     "The exit status is 1 when the port cannot work as things are.\n",
     "  trawlctl doctor\n"
     "  trawlctl doctor --port pci:0000:3b:00.0 --cores 2-5\n"},
    {"cluster status", "", 0, 0, 0, command_cluster_status, "Show the cluster's nodes and partitions, and their lag",
     "A lag is a number of batches that have yet to be read. It fails while this node is cut off from the cluster.\n",
     "  trawlctl cluster status\n"},
    {"cluster forget", "NODE", 1, 1, 0, command_cluster_forget, "Take a node that has gone for good off the list",
     "History then stops warning that its events are missing. The node is listed again if it ever runs.\n",
     "  trawlctl cluster forget west-2\n"},
    {"sources", "", 0, 0, 0, command_sources, "Show how far each publisher is behind, under the event clock",
     "Rules with state wait for the first source that is listed, until it has been silent for trawld's --idle.\n",
     "  trawlctl sources\n"},
    {"rejects", "", 0, 0, 0, command_rejects, "Show the latest rejected datagrams, and why", NULL,
     "  trawlctl rejects\n"},
};

const size_t command_count = COUNT_OF(commands);
