/* Each import becomes one frame, nested as `python -X importtime` nests them. importlib's other
 * frames go if they are inside an import or lead straight to one. Elsewhere they stay: looking up a
 * module that is loaded already is a cost of the caller's. */
#include "unwind/imports.h"

#include "base/array.h"
#include "base/text.h"

static bool is_importlib(const struct py_frame *python)
{
    const char *file = python && python->code ? python->code->filename : "";
    return text_starts_with(file, "<frozen importlib._bootstrap") ||
           text_equal(file, "<frozen zipimport>") ||
           (text_ends_with(file, "/importlib/__init__.py") &&
            text_equal(python->code->name, "import_module"));
}

static bool names_import(const struct frame_value *value)
{
    return value->rule->role == ROLE_IMPORT && !value->copied->awaiter &&
           is_importlib(value->frame);
}

static frame_id intern_import(const struct frame_value *value, struct profile *tables)
{
    AUTO_FREE char *module = frame_value_is_found(value) ? frame_value_text(value) : xstrdup("?");
    AUTO_FREE char *name = xasprintf(IMPORT_PREFIX "%s]", module);
    return profile_intern_named_frame(tables, FRAME_NATIVE, name);
}

/* The first of those from `value` on that names an import, or NULL. */
static const struct frame_value *next_import(const struct frame_value *values,
                                             const struct frame_value *value)
{
    for (; value < values + array_length(values); value++)
        if (names_import(value))
            return value;
    return NULL;
}

void imports_fold(struct trace *trace, const struct frame_value *values, struct profile *tables)
{
    const struct frame_value *import = values ? next_import(values, values) : NULL;
    if (!import)
        return;
    bool leads_to_import = false;
    size_t kept = 0;
    array_each(frame, trace->frames) {
        if (import && frame->python == import->frame) {
            frame->id = intern_import(import, tables);
            frame->is_import = true;
            import = next_import(values, import + 1);
            leads_to_import = true;
        } else if (!is_importlib(frame->python)) {
            leads_to_import &= !frame->python;
        } else if (import || leads_to_import) {
            continue;
        }
        trace->frames[kept++] = *frame;
    }
    array_resize(trace->frames, kept);
}
