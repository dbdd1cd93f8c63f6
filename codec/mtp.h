/* The body of a request in FIPA's HTTP transport (SC00084): MIME multipart, with an XML envelope (SC00085) and then an
 * ACL message. What is read borrows from the body and from an arena. An error's code is an `enum reject_reason`. */
#pragma once

#include "codec/acl.h"

#define MTP_MAX_ENVELOPE_BYTES (256 * KIB)

/* Zero what is absent. */
struct mtp_message {
    struct acl_agent from, to; /* `to` is the first intended receiver, if there is one */
    struct text payload;       /* in UTF-8, if the sender named its encoding truly */
};

struct mime_part {
    struct text type, body;
};

/* Finds the envelope and the message. `type` is the value of the request's Content-Type. */
bool mtp_split(struct text type, struct text body, struct mime_part parts[static 2], struct error *error);

/* When only the payload is at fault, this fails with the agents filled in, so that the sender can be told. */
bool mtp_read(struct text type, struct text body, struct arena *arena, struct mtp_message *mtp, struct error *error);

/* Appends a body. The payload is what codec/acl.h wrote, and `date` is the wall time. */
void mtp_write(struct buffer *out, const struct mtp_message *mtp, nanos date);

struct mtp_type {
    char string[64];
};

/* The Content-Type of a body that `mtp_write` made. */
struct mtp_type mtp_type_of(struct text body);
