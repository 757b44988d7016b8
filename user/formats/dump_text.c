/* A dump for people, in py-spy's layout. */
#include "formats/dump_output.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/dump_deadlock_text.h"
#include "formats/dump_lock_text.h"
#include "formats/dump_order.h"
#include "formats/dump_printer.h"
#include "formats/dump_task_text.h"
#include "formats/dump_wait_text.h"

static void put_stack(const struct printer *printer, const struct dump_thread *thread)
{
    array_each(frame, thread->frames)
        put_frame(printer, frame, NULL);
    put_caveat(printer, thread->caveat);
}

static void put_plain_wait(const struct printer *printer, const struct dump_process *process,
                           const struct dump_wait *wait)
{
    fputs(wait->state, printer->out);
    if (wait->call && (text_equal(wait->state, "io") || text_equal(wait->state, "blocked")))
        fprintf(printer->out, ": %s", wait->call);
    put_awaited(printer, process, wait);
}

static void put_wait(const struct printer *printer, const struct dump_process *process,
                     const struct dump_wait *wait)
{
    fputs(" [", printer->out);
    if (wait->lock.kind)
        put_lock_wait(printer, wait);
    else
        put_plain_wait(printer, process, wait);
    fputc(']', printer->out);
}

static void put_signal_taken(const struct printer *printer, const struct dump_signal *signal)
{
    put(printer, signal->is_fault ? " [faulted: " : " [received ", RED,
        signal_name(signal->number).text, "");
    if (signal->is_fault && signal->address != NO_ADDRESS)
        fprintf(printer->out, " at 0x%" PRIx64, signal->address);
    if (signal->sender)
        fprintf(printer->out, " from process %d", signal->sender);
    fputc(']', printer->out);
}

/* What py-spy does not say. */
static void put_details(const struct printer *printer, const struct dump_process *process,
                        const struct dump_thread *thread)
{
    if (thread->inner_tid && thread->tid && thread->inner_tid != thread->tid)
        fprintf(printer->out, " [%d in its namespace]", thread->inner_tid);
    if (thread->tid && thread->tid == printer->dump->signal.tid)
        put_signal_taken(printer, &printer->dump->signal);
    if (thread->interpreter_id)
        fprintf(printer->out, " [interpreter %" PRId64 "]", thread->interpreter_id);
    if (thread->owns_gil && !thread->active && !thread->is_stopped && !printer->dump->core)
        fputs(" [holds the gil]", printer->out);
    put_stop(printer, thread);
    if (thread->wait.state && (thread->wait.call || !thread->is_stopped))
        put_wait(printer, process, &thread->wait);
    put_wait_length(printer, &thread->wait);
    if (thread->is_deadlocked)
        put(printer, " [", RED, "deadlocked", "]");
    if (thread->is_behind_deadlock)
        fputs(" [behind a deadlock]", printer->out);
}

static const char *activity_of(const struct dump *dump, const struct dump_thread *thread)
{
    if (dump->core)
        return thread->owns_gil ? " (gil)" : "";
    if (!thread->active)
        return " (idle)";
    return thread->owns_gil ? " (active+gil)" : " (active)";
}

static void put_thread_line(const struct printer *printer, const struct dump_process *process,
                            const struct dump_thread *thread)
{
    put_thread_id(printer, "Thread ", thread);
    fputs(activity_of(printer->dump, thread), printer->out);
    if (thread->name)
        put(printer, ": \"", PLAIN, thread->name, "\"");
    if (!printer->style->terse)
        put_details(printer, process, thread);
    put_labels(printer, thread->labels);
    fputc('\n', printer->out);
}

static void put_process_line(const struct printer *printer, const char *title, pid_t pid,
                             const char *command_line)
{
    put_number(printer, title, BOLD_YELLOW, pid);
    put(printer, ": ", PLAIN, command_line, "\n");
}

static void put_signal_line(const struct printer *printer)
{
    int number = printer->dump->signal.number;
    put_number(printer, "Signal ", BOLD_YELLOW, number);
    if (number && !printer->style->terse)
        put(printer, " (", PLAIN, signal_name(number).text, ")");
    put(printer, ": ", PLAIN, printer->dump->core, "\n");
}

static void put_header(const struct printer *printer, const struct dump_process *process,
                       bool heads_others)
{
    if (printer->dump->core)
        put_signal_line(printer);
    put_process_line(printer, "Process ", process->pid, process->command_line);
    put(printer, "Python v", BOLD, process->version.text, "");
    if (!printer->dump->core)
        put(printer, " (", DIM, process->executable, ")");
    fputc('\n', printer->out);
    if (process->rank.is_known && !printer->style->terse && !heads_others) {
        put_number(printer, "Rank ", BOLD_YELLOW, process->rank.number);
        fputc('\n', printer->out);
    }
    if (process->parent)
        put_process_line(printer, "Parent Process ", process->parent, process->parent_command_line);
}

static void put_processes(const struct printer *printer)
{
    array_each(process, printer->dump->processes) {
        if (process != printer->dump->processes) {
            fputc('\n', printer->out);
            for (int i = 0; i < printer->style->width; i++)
                fputc('-', printer->out);
            fputc('\n', printer->out);
        }
        put_header(printer, process, false);
        put_dead_children(printer, process);
        put_circles(printer, process, 1);
        fputc('\n', printer->out);
        for (size_t i = array_length(process->threads); i-- > 0;) {
            put_thread_line(printer, process, &process->threads[i]);
            put_stack(printer, &process->threads[i]);
        }
        put_tasks_by_thread(printer, process);
    }
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* As in " in ranks 0-2, 4". */
static void put_ranks(const struct printer *printer, const struct dump_member *members)
{
    AUTO_ARRAY uint32_t *ranks = NULL;
    array_each(member, members)
        if (member->process->rank.is_known)
            array_push(ranks, member->process->rank.number);
    size_t count = array_length(ranks);
    if (!count || printer->style->terse)
        return;
    array_sort(ranks, compare_ranks);
    const char *before = ranks[0] == ranks[count - 1] ? " in rank " : " in ranks ";
    for (size_t first = 0, last = 0; first < count; first = ++last, before = ", ") {
        while (last + 1 < count && ranks[last + 1] <= ranks[last] + 1)
            last++;
        put_number(printer, before, BOLD, ranks[first]);
        if (ranks[last] != ranks[first])
            put_number(printer, "-", BOLD, ranks[last]);
    }
    if (count < array_length(members))
        fputs(" and in other processes", printer->out);
}

static void put_group(const struct printer *printer, const struct dump_member *members)
{
    size_t count = array_length(members);
    put_number(printer, "", BOLD, count);
    fputs(count == 1 ? " thread" : " threads", printer->out);
    put_ranks(printer, members);
    fputc('\n', printer->out);
    for (size_t i = 0; i < MIN(count, NAMED_MEMBERS_MAX); i++) {
        if (array_length(printer->dump->processes) > 1)
            fprintf(printer->out, "Process %d, ", members[i].process->pid);
        put_thread_line(printer, members[i].process, members[i].thread);
    }
    if (count > NAMED_MEMBERS_MAX)
        fprintf(printer->out, "and %zu more\n", count - NAMED_MEMBERS_MAX);
    put_stack(printer, members[0].thread);
}

static void put_reason(const struct printer *printer, const struct dump_group *first)
{
    if (dump_group_is_idle(first))
        put(printer, "", DIM, "No stack stands out: all seem to wait for work.", "\n");
    else
        put(printer, "First because ", BOLD, dump_group_reason(first), ":\n");
}

/* Only the first process has a header, so that the suspect stacks stay near the top. */
static void put_groups(const struct printer *printer)
{
    const struct dump_process *processes = printer->dump->processes;
    put_header(printer, &processes[0], array_length(processes) > 1);
    if (array_length(processes) > 1)
        fprintf(printer->out, "%zu processes in all\n", array_length(processes));
    array_each(process, processes)
        put_dead_children(printer, process);
    put_circles(printer, processes, array_length(processes));
    AUTO(dump_groups_free) struct dump_group *groups = dump_groups_by_suspicion(printer->dump);
    array_each(group, groups) {
        fputc('\n', printer->out);
        if (group == groups && array_length(groups) > 1 && !printer->style->terse)
            put_reason(printer, group);
        put_group(printer, group->members);
    }
    put_tasks_together(printer);
}

void dump_write_text(const struct dump *dump, const struct dump_style *style, FILE *out)
{
    struct printer printer = {dump, style, out};
    if (!style->terse)
        put_deadlocks(&printer);
    if (style->grouped)
        put_groups(&printer);
    else
        put_processes(&printer);
}
