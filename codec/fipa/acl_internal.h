/* What the readers and writers of ACL's representations share; private to codec/. */
#pragma once

#include "codec/fipa/sl.h"

enum acl_role {
    ACL_SENDER,
    ACL_RECEIVER,
    ACL_REPLY_TO,
    ACL_CONTENT,
    ACL_STANDARD, /* any other of FIPA's parameters */
    ACL_USER_DEFINED,
};

/* Puts one of FIPA's own names in lower case. */
enum acl_role acl_classify(struct text *name);

/* A message being read. Zeroed, it is empty. */
struct acl_parts {
    struct vector agents[ACL_CONTENT]; /* by role */
    struct vector parameters;
    struct text content;
};

/* These count against the reader's attribute limit. `at` is for the error. */
struct acl_agent *acl_add_agent(struct reader *reader, const char *at, struct vector *agents, struct text name);
bool acl_add_parameter(struct reader *reader, const char *at, struct acl_parts *parts, struct text name,
                       struct text value);

bool acl_finish(struct reader *reader, const struct acl_parts *parts, struct text act, struct acl_message *message);

/* Whether the '(' at `at` opens an ACL message rather than bare content. */
bool acl_string_starts(const char *at, const char *end);
bool acl_is_act(struct text word);

/* `at` is on the '('. */
const char *acl_read_string(struct reader *reader, const char *at, struct acl_message *message);

/* Whether a document is meant as an ACL message, and if so the message. `start` is for errors. */
struct xml_node;
bool acl_is_xml_message(const struct xml_node *root);
bool acl_from_xml(struct reader *reader, const char *start, const struct xml_node *root, struct acl_message *message);

/* `at` is on the '<'. When it fails, `*resume` is the end of the document, or NULL if that is unknown. */
const char *acl_read_xml(struct reader *reader, const char *at, struct acl_message *message, const char **resume,
                         uint64_t *slow_count);

/* Appends the agents that an element names. An envelope writes them as a message does. */
bool acl_read_xml_agents(struct reader *reader, const struct xml_node *node, struct vector *agents);

/* Whether there are quotes and each has a backslash before it, as JADE writes content in XML. */
bool acl_quotes_are_escaped(struct text content);

/* An `inform` that carries the event, with the parameters that it came with. */
void acl_write_event(struct buffer *out, enum acl_representation representation, const struct event *event);

/* The parameters as the object that rules read, and the content with any Base64 undone. */
const struct value *acl_parameters_value(struct reader *reader, const struct acl_message *message);
bool acl_plain_content(struct reader *reader, const struct acl_message *message, struct text *content);
