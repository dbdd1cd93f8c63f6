/* The links of one HTML page, as it wrote them. Nothing is ever fetched: no DTD, entity, frame or link. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define PAGE_MAX_BYTES (64 * MIB)
#define PAGE_MAX_LABEL_BYTES 1024

/* A zeroed one is empty. All its text is UTF-8. */
struct page_links {
    struct buffer base;  /* the first <base href> */
    struct buffer links; /* for each, its href and its text, with a NUL after both */
    size_t bad_line;     /* the first that is not valid in the page's character set, or 0 */
};

/* `charset`, which may be NULL, overrides what the page's markup says. */
bool page_read(struct text html, const char *charset, struct page_links *page, struct error *error);
void page_links_free(struct page_links *page);
