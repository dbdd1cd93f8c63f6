#include "ctl/api/api.h"

/* Only the console's own files may load or run, and no string can become markup. */
#define CONTENT_POLICY                                                                                                 \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "   \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

static const struct console_file {
    const char *name, *type, *content;
} files[] = {
#include "console_files.inc"
};

bool route_console(struct request *request, struct error *error)
{
    struct text name = request->name.length ? request->name : TEXT("index.html");
    const struct console_file *file = files;
    while (file < files + COUNT_OF(files) && !text_equal(name, text_of(file->name)))
        file++;
    if (file == files + COUNT_OF(files))
        return error_set_code(error, FAILURE_NOT_FOUND, "the console has no file named '%.*s'", BRIEFLY(name));
    struct buffer content = {0};
    buffer_add_string(&content, file->content);
    if (!respond_bytes(request, 200, file->type, &content, error))
        return false;
    respond_header(request, "Content-Security-Policy", CONTENT_POLICY);
    respond_header(request, "Referrer-Policy", "same-origin");
    return true;
}
