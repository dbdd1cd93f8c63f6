/* The links of a folder of HTML pages, between the names that the pages would have on a web server. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdint.h>

struct html_import {
    const char *folder;
    const char *base;    /* the folder's URL. With NULL, a page's name is its path in the folder */
    const char *charset; /* or NULL */
    void (*link)(struct text from, struct text label, struct text to);
    void (*problem)(const char *path, const char *message); /* with one file; the others are still read */
    void (*bad_text)(const char *path, size_t line);        /* the page is still read, with U+FFFD */

    uint64_t pages, links, other_links, problems;
};

/* Whether this can be a folder's URL. */
bool html_base_is_valid(const char *base);

/* Goes through the pages in order of name. */
bool html_import(struct html_import *import, struct error *error);
