#include "formats/incident_text.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/signals.h"
#include "formats/dump_printer.h"
#include "profile/labels.h"
#include "profile/names.h"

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

static void put_death(const struct profile *tables, const struct death *death, FILE *out)
{
    if (death->exit_code >= 0)
        fprintf(out, " exited with status %d", death->exit_code);
    else
        fputs(death->signal ? " was killed" : " ended", out);
    if (death->signal)
        fprintf(out, " %s %s", death->exit_code >= 0 ? "after" : "by",
                signal_name(death->signal).text);
    if (death->is_oom) {
        fputs(" from the OOM killer", out);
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
        put_death(tables, &incident->death, out);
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
        put(printer, " waits for ", PLAIN, profile_string(tables, thread->lock), "");
    if (thread->holder)
        put_number(printer, ", held by thread ", BOLD_YELLOW, thread->holder);
    put_labels(printer, thread->labels);
    fputc('\n', printer->out);
}

static void put_stack(const struct printer *printer, stack_id id)
{
    const struct profile *tables = printer->dump->tables;
    struct stack stack = profile_stack(tables, id);
    for (size_t i = stack.depth; i-- > 0;) {
        AUTO_FREE char *label = frame_label(tables, profile_frame(tables, stack.frames[i]));
        put(printer, "    ", PLAIN, label, "\n");
    }
}

void incident_write_text(const struct profile *tables, const struct incident *incident, bool colour,
                         FILE *out)
{
    struct printer printer = {&(struct dump){.tables = (struct profile *)tables},
                              &(struct dump_style){.colour = colour}, out};
    AUTO_FREE char *headline = incident_headline(tables, incident);
    put_time(&printer, incident->time_unix);
    put(&printer, "", RED, incident_kind_name(incident->kind), ": ");
    put(&printer, "", BOLD, headline, "\n");
    array_each(thread, incident->threads) {
        put_thread_line(&printer, incident, thread);
        put_stack(&printer, thread->stack);
    }
    if (incident->kind == INCIDENT_DEATH && incident->death.missing)
        put(&printer, "  [", RED, profile_string(tables, incident->death.missing), "]\n");
}
