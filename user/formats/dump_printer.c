#include "formats/dump_printer.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"

void put(const struct printer *printer, const char *before, const char *colour, const char *text,
         const char *after)
{
    bool coloured = colour && printer->style->colour;
    fputs(before, printer->out);
    if (coloured)
        fprintf(printer->out, "\033[%sm", colour);
    text_put_printable(text, printer->out);
    if (coloured)
        fputs("\033[0m", printer->out);
    fputs(after, printer->out);
}

void put_number(const struct printer *printer, const char *before, const char *colour, long number)
{
    char text[24];
    snprintf(text, sizeof(text), "%ld", number);
    put(printer, before, colour, text, "");
}

static void put_attributes(const struct printer *printer, const struct py_local *attributes)
{
    array_each(attribute, attributes) {
        put(printer, "                ", PLAIN, attribute->name, ": ");
        put(printer, "", PLAIN, attribute->value, "\n");
    }
}

static void put_locals(const struct printer *printer, const struct py_local *locals,
                       const bool *varies, bool arguments)
{
    bool titled = false;
    array_each(local, locals) {
        if (local->is_argument != arguments)
            continue;
        if (!titled)
            put(printer, "", DIM, arguments ? "        Arguments:" : "        Locals:", "\n");
        titled = true;
        put(printer, "            ", PLAIN, local->name, ": ");
        put(printer, "", PLAIN, local->value, "");
        if (varies && varies[local - locals])
            put(printer, " ", DIM, "[differs in others]", "");
        fputc('\n', printer->out);
        if (!printer->style->terse)
            put_attributes(printer, local->attributes);
    }
}

void put_frame(const struct printer *printer, const struct dump_frame *frame, const bool *varies)
{
    put(printer, "    ", GREEN, printer->style->bare_names ? frame->name : frame->qualname, "");
    if (!*frame->short_filename && !frame->line && !frame->locals) {
        fputc('\n', printer->out);
        return;
    }
    put(printer, " (", CYAN, frame->short_filename, "");
    if (frame->line)
        put_number(printer, ":", DIM, frame->line);
    fputs(")\n", printer->out);
    put_locals(printer, frame->locals, varies, true);
    put_locals(printer, frame->locals, varies, false);
}

void put_labels(const struct printer *printer, labels_id id)
{
    const struct profile *tables = printer->dump->tables;
    struct labels labels = id ? profile_labels(tables, id) : (struct labels){0};
    for (size_t i = 0; i < labels.count; i++) {
        put(printer, " [", PLAIN, profile_string(tables, labels.items[i].key), "=");
        put(printer, "", BOLD, profile_string(tables, labels.items[i].value), "]");
    }
}

void put_caveat(const struct printer *printer, const char *caveat)
{
    if (caveat)
        put(printer, "    [", RED, caveat, "]\n");
}

void put_thread_id(const struct printer *printer, const char *before,
                   const struct dump_thread *thread)
{
    char id[24];
    if (thread->tid)
        snprintf(id, sizeof(id), "%d", thread->tid);
    else
        snprintf(id, sizeof(id), "0x%" PRIX64, thread->ident);
    put(printer, before, BOLD_YELLOW, id, "");
}
