#include "ctl/delta/html_import.h"

#include "base/file.h"
#include "base/scope.h"
#include "base/vector.h"
#include "ctl/delta/page.h"
#include "ctl/delta/url.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

/* Stands for the folder when it has no URL, and is taken off the names again. */
#define NO_BASE "http://folder.invalid/"

struct page_file {
    char *url, *path;
};

struct importer {
    struct html_import *import;
    struct buffer root; /* ends in a slash */
    VECTOR(struct page_file) files;
};

bool html_base_is_valid(const char *base)
{
    SCOPED(buffer) url = {0};
    return !strpbrk(base, "?#") && url_resolve(&url, NULL, text_of(base));
}

static void complain(struct importer *importer, const char *path, const char *message)
{
    importer->import->problems++;
    importer->import->problem(path, message);
}

static bool is_page(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && text_is_among_caseless(text_of(dot), ".html .htm .xhtml .shtml");
}

static bool add_file(struct importer *importer, const char *path)
{
    const char *inside = path + strlen(importer->import->folder);
    struct buffer url = {0};
    buffer_add_text(&url, buffer_text(&importer->root));
    url_write_path(&url, text_of(inside + strspn(inside, "/")));
    buffer_string(&url);
    struct page_file file = {url.data, strdup(path)};
    if (!url.failed && file.path && VECTOR_ADD(&importer->files, file))
        return true;
    free(file.url);
    free(file.path);
    return false;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct page_file *)a)->url, ((const struct page_file *)b)->url);
}

static bool list_files(struct importer *importer, struct error *error)
{
    const char *folder = importer->import->folder;
    struct stat status;
    if (stat(folder, &status) != 0)
        return error_set(error, "%s: cannot be opened: %s", folder, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "%s: is not a folder; name the folder that holds the pages", folder);
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, NULL);
    bool enough_memory = walk;
    for (FTSENT *entry; enough_memory && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
            complain(importer, entry->fts_path, strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F && is_page(entry->fts_name))
            enough_memory = add_file(importer, entry->fts_path);
        else if ((entry->fts_info == FTS_NS || entry->fts_info == FTS_SLNONE) && is_page(entry->fts_name))
            complain(importer, entry->fts_path, strerror(entry->fts_info == FTS_NS ? entry->fts_errno : ENOENT));
    }
    if (walk)
        fts_close(walk);
    if (!enough_memory)
        return error_no_memory(error);
    if (!importer->files.count)
        return error_set(error, "%s: has no pages; their names end in .html, .htm, .xhtml or .shtml", folder);
    qsort(importer->files.items, importer->files.count, sizeof *importer->files.items, compare_files);
    return true;
}

/* A link to a folder leads to its index page, as on a server. */
static void find_index_page(const struct importer *importer, struct buffer *url)
{
    static const char *const endings[] = {"/index.html", "/index.htm"};
    size_t length = url->length, slash = text_ends_with(buffer_text(url), TEXT("/"));
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        buffer_add_string(url, endings[i] + slash);
        if (bsearch(&(struct page_file){(char *)buffer_string(url)}, importer->files.items, importer->files.count,
                    sizeof *importer->files.items, compare_files))
            return;
        url->length = length;
    }
}

static struct text name_of(const struct importer *importer, struct text url)
{
    size_t hidden = !importer->import->base && text_starts_with(url, TEXT(NO_BASE)) ? strlen(NO_BASE) : 0;
    return hidden == url.length ? TEXT("/") : text_after(url, hidden);
}

static bool report_links(struct importer *importer, const struct page_file *file, struct page_links *page,
                         struct error *error)
{
    SCOPED(buffer) base = {0}, target = {0};
    if (!url_resolve(&base, file->url, text_of(buffer_string(&page->base))))
        buffer_add_string(&base, file->url);
    for (size_t at = 0; at < page->links.length && !base.failed && !target.failed;) {
        struct text href = text_of(page->links.data + at), label = text_of(href.data + href.length + 1);
        at += href.length + label.length + 2;
        target.length = 0;
        if (!url_resolve(&target, buffer_string(&base), href)) {
            importer->import->other_links++;
            continue;
        }
        find_index_page(importer, &target);
        importer->import->links++;
        importer->import->link(name_of(importer, text_of(file->url)), label, name_of(importer, buffer_text(&target)));
    }
    return (!base.failed && !target.failed) || error_no_memory(error);
}

static void import_page(struct importer *importer, const struct page_file *file)
{
    SCOPED(buffer) html = {0};
    SCOPED(page_links) page = {0};
    struct error error;
    if ((file_read_all(file->path, PAGE_MAX_BYTES, &html) ||
         error_set(&error, "cannot be opened: %s", strerror(errno))) &&
        page_read(buffer_text(&html), importer->import->charset, &page, &error) &&
        report_links(importer, file, &page, &error))
        importer->import->pages++;
    else
        complain(importer, file->path, error.message);
    if (page.bad_line)
        importer->import->bad_text(file->path, page.bad_line);
}

bool html_import(struct html_import *import, struct error *error)
{
    struct importer importer = {import};
    bool listed = url_resolve(&importer.root, NULL, text_of(import->base ? import->base : NO_BASE)) ||
                  error_set(error, "the base is not a URL with a host");
    if (!text_ends_with(buffer_text(&importer.root), TEXT("/")))
        buffer_add_char(&importer.root, '/');
    listed = listed && list_files(&importer, error);
    for (size_t i = 0; listed && i < importer.files.count; i++)
        import_page(&importer, &importer.files.items[i]);
    for (size_t i = 0; i < importer.files.count; i++) {
        free(importer.files.items[i].url);
        free(importer.files.items[i].path);
    }
    free(importer.files.items);
    buffer_free(&importer.root);
    return listed;
}
