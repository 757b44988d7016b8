#include "base/error.h"

#include <string.h>

static void append_cause(struct error *err, const char *text)
{
    size_t used = strlen(err->cause);
    snprintf(err->cause + used, sizeof(err->cause) - used, ": %s", text);
}

bool error_set(struct error *err, const char *format, ...)
{
    FORMAT_INTO(err->cause, format);
    err->code = 0;
    err->remedy[0] = '\0';
    return false;
}

bool error_set_errno(struct error *err, int code, const char *format, ...)
{
    FORMAT_INTO(err->cause, format);
    append_cause(err, strerror(code));
    err->code = code;
    err->remedy[0] = '\0';
    return false;
}

bool error_remedy(struct error *err, const char *format, ...)
{
    FORMAT_INTO(err->remedy, format);
    return false;
}

bool error_prefix(struct error *err, const char *format, ...)
{
    struct error inner = *err;
    FORMAT_INTO(err->cause, format);
    append_cause(err, inner.cause);
    return false;
}
