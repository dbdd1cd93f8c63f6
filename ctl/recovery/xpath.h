/* An XPath 1.0 expression as a test of XML documents, through libxml2. Nothing is ever loaded from a file or a URL, and
 * the work for one document is bounded. The thread that compiles it uses it. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define XPATH_MAX_BYTES 4096
#define XPATH_MAX_STEPS 1000000

struct xpath;

struct xpath *xpath_compile(struct text expression, struct error *error);
void xpath_free(struct xpath *xpath);

/* Whether the result is true, as XPath's boolean() has it: a node is selected, a string is not empty, and so on. */
bool xpath_test(struct xpath *xpath, struct text document, bool *selected, struct error *error);
