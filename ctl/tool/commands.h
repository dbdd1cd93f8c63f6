/* trawlctl's commands. To add one, declare it here and give it a row in commands.c. */
#pragma once

#include "ctl/tool/options.h"
#include "ctl/tool/output.h"

/* Its operands and options have been checked against the command's row. It says what went wrong itself. */
typedef enum exit_status command_fn(const struct arguments *arguments);

struct command {
    const char *name; /* one word, or a group and a word */
    const char *operands;
    size_t least_operands, most_operands;
    option_set options; /* besides COMMON_OPTIONS */
    command_fn *run;
    const char *summary;
    const char *details; /* may be NULL */
    const char *examples;
};

extern const struct command commands[];
extern const size_t command_count;

command_fn command_check, command_run, command_test, command_decode;
command_fn command_rule_add, command_rule_list, command_rule_show, command_rule_explain, command_rule_rm;
command_fn command_rule_apply, command_rule_enable, command_rule_disable;
command_fn command_type_list, command_type_show;
command_fn command_table_list, command_table_show, command_table_load, command_table_put, command_table_rm;
command_fn command_table_clear, command_table_drop;
command_fn command_publish, command_watch, command_history, command_event_show, command_rule_why;
command_fn command_subscribe, command_unsubscribe, command_subscription_list, command_subscription_renew;
command_fn command_subscription_failed, command_subscription_retry;
command_fn command_doctor;
command_fn command_token_add;
command_fn command_channel_tree, command_channel_add, command_channel_rm, command_channel_pin, command_channel_unpin;
command_fn command_channel_watch, command_channel_subscribe;
command_fn command_delta, command_delta_import;
command_fn command_backup, command_restore;
command_fn command_stats, command_top, command_sources, command_rejects;
command_fn command_cluster_status, command_cluster_forget;

/* Reads the options of `run`. `argv` has a name, and then the options and operands, which it reorders. */
bool run_parse(int argc, char **argv, struct arguments *arguments);
/* `run`, for a caller that wants what it would print. One thread at a time may call it. */
enum exit_status run_captured(int argc, char **argv, struct capture *capture);
