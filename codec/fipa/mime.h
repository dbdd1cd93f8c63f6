/* Private to codec/. */
#pragma once

#include "codec/mtp.h"

#define MTP_STRING_REPRESENTATION "fipa.acl.rep.string.std"
#define MTP_XML_REPRESENTATION "fipa.acl.rep.xml.std"

/* A parameter of a Content-Type, without its quotes; empty when there is none. */
struct text mime_parameter(struct text type, struct text name);
