#include "formats/incident_text.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/signals.h"
#include "formats/dump_printer.h"
#include "profile/labels.h"
#include "profile/names.h"

#define STACKS_SHOWN 12
#define INNER_FRAMES_SHOWN 40
#define OUTER_FRAMES_SHOWN 10

static void put_name(const struct profile *tables, string_id name, FILE *out)
{
    if (name)
        fprintf(out, " (%s)", profile_string(tables, name));
}

static void put_process(const struct profile *tables, origin_id origin, FILE *out)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, tables, &(struct sample){.origin = origin});
    fprintf(out, "process %" PRIu32, profile_origin(tables, origin)->pid);
    const char *name = label_set_get(&labels, LABEL_SERVICE);
    name = *name ? name : label_set_get(&labels, "comm");
    if (*name)
        fprintf(out, " (%s)", name);
}

static void put_death(const struct profile *tables, const struct incident *incident, FILE *out)
{
    const struct death *death = &incident->death;
    if (death->exit_code >= 0)
        fprintf(out, " exited with status %d", death->exit_code);
    else
        fputs(death->signal ? " was killed" : " ended", out);
    if (death->signal)
        fprintf(out, " %s %s", death->exit_code >= 0 ? "after" : "by",
                signal_name(death->signal).text);
    if (death->is_oom) {
        fputs(" from the OOM killer", out);
        if (death->rss)
            fprintf(out, ", at an RSS of %s", spell_bytes(death->rss).text);
    } else if (death->sender && death->sender == profile_origin(tables, incident->origin)->pid) {
        fputs(" from itself", out);
    } else if (death->sender) {
        fprintf(out, " from process %" PRIu32, death->sender);
        put_name(tables, death->sender_name, out);
    }
}

static void put_stall(const struct stall *stall, FILE *out)
{
    static const char *const causes[STALL_CAUSE_COUNT] = {
        [STALL_COMPUTING] = "computing",       [STALL_BLOCKING] = "in a blocking call",
        [STALL_GC] = "collecting garbage",     [STALL_GIL] = "waiting for the GIL",
        [STALL_STARVED] = "waiting for a CPU",
    };
    fprintf(out, " %s for %s%s, %s", stall->is_ongoing ? "has stalled" : "stalled",
            spell_seconds(stall->length).text, stall->is_ongoing ? " so far" : "",
            causes[stall->cause]);
}

char *incident_headline(const struct profile *tables, const struct incident *incident)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    if (incident->kind == INCIDENT_STALL)
        fputs("the event loop of ", out);
    put_process(tables, incident->origin, out);
    if (incident->kind == INCIDENT_DEATH)
        put_death(tables, incident, out);
    else if (incident->kind == INCIDENT_STALL)
        put_stall(&incident->stall, out);
    else
        fputs(" is deadlocked", out);
    return text_buffer_close(&buffer);
}

static void put_time(const struct printer *printer, uint64_t time_unix)
{
    time_t seconds = (time_t)(time_unix / SECOND);
    struct tm local = {0};
    char text[48];
    localtime_r(&seconds, &local);
    size_t length = strftime(text, sizeof(text), "%F %T", &local);
    snprintf(text + length, sizeof(text) - length, ".%03u",
             (unsigned)(time_unix % SECOND / MILLISECOND));
    put(printer, "", DIM, text, " ");
}

static void put_heading(const struct printer *printer, const struct incident *incident)
{
    AUTO_FREE char *headline = incident_headline(printer->dump->tables, incident);
    put_time(printer, incident->time_unix);
    put(printer, "", RED, incident_kind_name(incident->kind), ": ");
    put(printer, "", BOLD, headline, "\n");
}

/* The next thread need not hold anything: it may be joined, or its process may hold a file. */
static void put_lock_wait(const struct printer *printer, const struct incident_thread *thread)
{
    put(printer, " waits for ", PLAIN, profile_string(printer->dump->tables, thread->lock), "");
    if (!thread->holder)
        fputs(", which no thread is left to release", printer->out);
    else if (thread->holder == thread->tid)
        fputs(", and so for itself", printer->out);
    else
        put_number(printer, ", and so for thread ", BOLD_YELLOW, thread->holder);
}

static void put_thread_line(const struct printer *printer, const struct incident *incident,
                            const struct incident_thread *thread)
{
    const struct profile *tables = printer->dump->tables;
    put_number(printer, "  Thread ", BOLD_YELLOW, thread->tid);
    if (thread->name)
        put(printer, " \"", PLAIN, profile_string(tables, thread->name), "\"");
    if (thread->pid && thread->pid != profile_origin(tables, incident->origin)->pid)
        put_number(printer, " of process ", BOLD_YELLOW, thread->pid);
    if (incident->kind == INCIDENT_STALL && incident->stall.task)
        put(printer, ", in task \"", PLAIN, profile_string(tables, incident->stall.task), "\"");
    if (thread->is_culprit)
        fputs(" got the signal", printer->out);
    if (thread->lock)
        put_lock_wait(printer, thread);
    put_labels(printer, thread->labels);
    fputc('\n', printer->out);
}

static void put_stack(const struct printer *printer, stack_id id)
{
    const struct profile *tables = printer->dump->tables;
    struct stack stack = profile_stack(tables, id);
    for (size_t i = stack.depth; i-- > 0;) {
        if (stack.depth - i > INNER_FRAMES_SHOWN && i > OUTER_FRAMES_SHOWN) {
            fprintf(printer->out, "    [%zu more frames]\n", i + 1 - OUTER_FRAMES_SHOWN);
            i = OUTER_FRAMES_SHOWN - 1;
        }
        AUTO_FREE char *label = frame_label(tables, profile_frame(tables, stack.frames[i]));
        put(printer, "    ", PLAIN, label, "\n");
    }
}

/* As the idle threads of a pool are. */
static bool are_alike(const struct incident_thread *a, const struct incident_thread *b)
{
    return a == b || (a->stack == b->stack && a->labels == b->labels && !a->is_culprit &&
                      !b->is_culprit && !a->lock && !b->lock);
}

/* Takes the first of `threads` out, and those like it. */
static void put_first_threads(const struct printer *printer, const struct incident *incident,
                              const struct incident_thread **threads)
{
    const struct incident_thread *first = threads[0];
    size_t alike = 0, left = 0;
    array_each(thread, threads) {
        if (!are_alike(first, *thread))
            threads[left++] = *thread;
        else if (alike++ < NAMED_MEMBERS_MAX)
            put_thread_line(printer, incident, *thread);
    }
    if (alike > NAMED_MEMBERS_MAX)
        fprintf(printer->out, "  and %zu more\n", alike - NAMED_MEMBERS_MAX);
    put_stack(printer, first->stack);
    stbds_header(threads)->length = left;
}

static void put_threads(const struct printer *printer, const struct incident *incident)
{
    AUTO_ARRAY const struct incident_thread **threads = NULL;
    array_each(thread, incident->threads)
        array_push(threads, thread);
    for (int shown = 0; shown < STACKS_SHOWN && array_length(threads); shown++)
        put_first_threads(printer, incident, threads);
    if (array_length(threads))
        fprintf(printer->out, "  [%zu more thread%s; --json has all]\n", array_length(threads),
                array_length(threads) == 1 ? "" : "s");
}

#define PRINTER(names, coloured, stream)                                                           \
    (&(struct printer){&(struct dump){.tables = (struct profile *)(names)},                        \
                       &(struct dump_style){.colour = (coloured)}, stream})

void incident_write_text(const struct profile *tables, const struct incident *incident, bool colour,
                         FILE *out)
{
    const struct printer *printer = PRINTER(tables, colour, out);
    put_heading(printer, incident);
    put_threads(printer, incident);
    if (incident->kind == INCIDENT_DEATH && incident->death.missing)
        put(printer, "  [", RED, profile_string(tables, incident->death.missing), "]\n");
}

void incident_write_repeat(const struct profile *tables, const struct incident *incident,
                           char *const *place, bool colour, FILE *out)
{
    const struct printer *printer = PRINTER(tables, colour, out);
    put_heading(printer, incident);
    fputs("  As before", out);
    for (size_t i = 0; i < MIN(array_length(place), 2); i++)
        put(printer, i ? " from " : ", in ", PLAIN, place[i], "");
    put_labels(printer, incident->threads ? incident->threads[0].labels : 0);
    fputc('\n', out);
}

void incident_write_fold(enum incident_kind kind, uint64_t count, uint64_t longest, bool colour,
                         FILE *out)
{
    put_time(PRINTER(NULL, colour, out), clock_unix());
    fprintf(out, "%s more %s%s not shown", spell_count(count).text, incident_kind_name(kind),
            count == 1 ? " was" : "s were");
    if (longest)
        fprintf(out, ", of up to %s", spell_seconds(longest).text);
    fputc('\n', out);
}
