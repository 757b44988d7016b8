#include "formats/dump_wait_text.h"

#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/signals.h"
#include "base/util.h"

#define SHOWN_DESCRIPTORS_MOST 4
#define SHOWN_PEERS_MOST 3
#define SHOWN_DEAD_MOST 10

struct number_text spell_wait_length(uint64_t length)
{
    unsigned seconds = length / SECOND, minutes = seconds / 60, hours = minutes / 60;
    struct number_text spelled = spell_seconds(length);
    if (hours >= 24)
        snprintf(spelled.text, sizeof(spelled.text), "%ud %uh", hours / 24, hours % 24);
    else if (hours)
        snprintf(spelled.text, sizeof(spelled.text), "%uh %umin", hours, minutes % 60);
    else if (seconds >= 100)
        snprintf(spelled.text, sizeof(spelled.text), "%umin %us", minutes, seconds % 60);
    return spelled;
}

void put_wait_length(const struct printer *printer, const struct dump_wait *wait)
{
    if (wait->length)
        put(printer, " [for ", BOLD, spell_wait_length(wait->length).text, "]");
}

void put_stop(const struct printer *printer, const struct dump_thread *thread)
{
    static const char *const causes[] = {
        [STOPPED_BY_SIGNAL] = "stopped by a signal",
        [STOPPED_BY_TRACER] = "stopped by a tracer",
        [STOPPED_BY_FREEZER] = "frozen by its cgroup",
    };
    if (!thread->stop.cause)
        return;
    put(printer, " [", RED, causes[thread->stop.cause], "");
    if (thread->stop.tracer)
        put_number(printer, ", process ", BOLD_YELLOW, thread->stop.tracer);
    fputc(']', printer->out);
}

static void put_peer(const struct printer *printer, const struct dump_peer *peer)
{
    put_number(printer, "process ", BOLD_YELLOW, peer->pid);
    if (peer->name)
        put(printer, " \"", PLAIN, peer->name, "\"");
}

static void put_peers(const struct printer *printer, const struct dump_peers *peers, pid_t own,
                      const char *between)
{
    size_t shown = MIN(array_length(peers->named), SHOWN_PEERS_MOST);
    for (size_t i = 0; i < shown; i++) {
        fputs(i ? between : "", printer->out);
        if (peers->named[i].pid == own)
            fputs("this process", printer->out);
        else
            put_peer(printer, &peers->named[i]);
    }
    if (peers->count > shown)
        fprintf(printer->out, "%s%zu more", between, peers->count - shown);
}

static void put_other_end(const struct printer *printer, const struct dump_descriptor *descriptor,
                          pid_t own)
{
    static const char *const alone[] = {
        [SEARCHED_PART] = "this process, and perhaps others",
        [SEARCHED_NAMESPACE] = "only this process in our PID namespace",
        [SEARCHED_HOST] = "only this process",
    };
    static const char *const openings[] = {
        [END_NONE] = " (", [END_READS] = " (read by ", [END_WRITES] = " (written by "};
    const struct dump_peers *peers = &descriptor->peers;
    if (!peers->count)
        return;
    fputs(openings[descriptor->other_end], printer->out);
    if (descriptor->other_end && peers->count == 1 && peers->named->pid == own)
        fputs(alone[descriptor->reach], printer->out);
    else
        put_peers(printer, peers, own, " and ");
    fputc(')', printer->out);
}

/* The object of an epoll call is the set itself, which says less than what is in it. */
void put_awaited(const struct printer *printer, const struct dump_process *process,
                 const struct dump_wait *wait)
{
    size_t shown = MIN(array_length(wait->descriptors), SHOWN_DESCRIPTORS_MOST);
    if (!shown && wait->object)
        put(printer, " ", PLAIN, wait->object, "");
    for (size_t i = 0; i < shown; i++) {
        put(printer, i ? ", " : " ", PLAIN, wait->descriptors[i].object, "");
        put_other_end(printer, &wait->descriptors[i], process->pid);
    }
    if (shown && (wait->descriptor_count > shown || wait->has_more_descriptors))
        fprintf(printer->out, " and %s%zu more", wait->has_more_descriptors ? "at least " : "",
                wait->descriptor_count - shown);
    if (wait->children.count) {
        fputc(' ', printer->out);
        put_peers(printer, &wait->children, 0, " or ");
    }
}

static void put_status(const struct printer *printer, int status)
{
    if (status < 0)
        fputs(", with a status that is hidden from us", printer->out);
    else if (WIFSIGNALED(status))
        put(printer, ", killed by ", RED, signal_name(WTERMSIG(status)).text,
            WCOREDUMP(status) ? " (core dumped)" : "");
    else
        put_number(printer, ", exited with status ", BOLD, WEXITSTATUS(status));
}

void put_dead_children(const struct printer *printer, const struct dump_process *process)
{
    size_t count = array_length(process->dead_children);
    for (size_t i = 0; i < MIN(count, SHOWN_DEAD_MOST); i++) {
        fprintf(printer->out, "Dead child of %d, not yet waited for: ", process->pid);
        put_peer(printer, &process->dead_children[i].peer);
        put_status(printer, process->dead_children[i].status);
        fputc('\n', printer->out);
    }
    if (count > SHOWN_DEAD_MOST)
        fprintf(printer->out, "and %zu more dead children\n", count - SHOWN_DEAD_MOST);
}
