#include "dump/wait_causes.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "dump/pipe_peers.h"
#include "proc/children.h"
#include "proc/polled.h"
#include "proc/procfs.h"

#define CHILDREN_EXAMINED_MOST 4096
#define PIDFD_NAME "[pidfd]"

/* A thread that is traced passes through many short stops, of which its stack must show this one.
 */
static void find_stop(struct dump_thread *thread, const struct sighting *sighting, pid_t pid,
                      bool is_frozen)
{
    struct stop stop = {is_frozen ? STOPPED_BY_FREEZER : NOT_STOPPED, 0};
    if (!is_frozen && !sighting->is_plain_sleep)
        stop = thread_find_stop(pid, thread->tid);
    if (stop.cause && sighting_holds(sighting, pid, thread->tid))
        thread->stop = stop;
    thread->is_stopped = thread->stop.cause;
}

static void add_child(struct dump *dump, struct dump_peers *children, pid_t child)
{
    if (array_length(children->named) < NAMED_PEERS_MOST)
        array_push(children->named, dump_name_peer(dump, child));
    children->count++;
}

static void add_descriptor(struct dumper *dumper, pid_t pid, struct dump_thread *thread, int fd)
{
    AUTO_FREE char *object = descriptor_describe(&dumper->descriptors, pid, thread->tid, fd);
    if (!object)
        return;
    pid_t child = text_ends_with(object, PIDFD_NAME) ? child_of_pidfd(thread->tid, fd) : 0;
    struct dump_descriptor descriptor = {.fd = fd, .object = dump_keep(dumper->dump, object)};
    if (child)
        add_child(dumper->dump, &descriptor.peers, child);
    array_push(thread->wait.descriptors, descriptor);
}

static void find_descriptors(struct dumper *dumper, const struct dumpee *dumpee,
                             struct dump_thread *thread, const struct sighting *sighting)
{
    struct dump_wait *wait = &thread->wait;
    struct memory *memory = process_memory(dumpee->process);
    struct polled polled = polled_read(thread->tid, &sighting->call, memory);
    pid_t pid = process_info(dumpee->process)->pid;
    if (!polled.count && wait->object) {
        array_push(wait->descriptors,
                   (struct dump_descriptor){.fd = (int)sighting->call.arguments[0],
                                            .object = wait->object});
        wait->descriptor_count = 1;
    }
    if (!polled.count || !sighting_holds(sighting, pid, thread->tid))
        return;
    for (size_t i = 0; i < polled.listed; i++)
        add_descriptor(dumper, pid, thread, polled.fds[i]);
    wait->descriptor_count = polled.count;
    wait->is_polling = true;
    wait->has_more_descriptors = polled.is_cut;
}

static void find_children(struct dump *dump, pid_t pid, struct dump_thread *thread,
                          const struct sighting *sighting)
{
    struct awaited_children awaited = children_awaited(pid, thread->tid, &sighting->call);
    if (awaited.pids && sighting_holds(sighting, pid, thread->tid)) {
        array_each(child, awaited.pids)
            add_child(dump, &thread->wait.children, *child);
    }
    array_free(awaited.pids);
}

static void explain_threads(struct dumper *dumper, struct dumpee *dumpee)
{
    pid_t pid = process_info(dumpee->process)->pid;
    bool is_frozen = thread_is_frozen(dumpee->threads->tid ?: pid);
    array_each(thread, dumpee->threads) {
        const struct sighting *sighting = &dumpee->sightings[thread - dumpee->threads];
        if (!thread->wait.state)
            continue;
        /* Each thread may have a cgroup of its own. */
        find_stop(thread, sighting, pid, is_frozen && thread_is_frozen(thread->tid));
        find_descriptors(dumper, dumpee, thread, sighting);
        find_children(dumper->dump, pid, thread, sighting);
    }
}

static void find_dead_children(struct dump *dump, struct dump_process *process)
{
    AUTO_ARRAY pid_t *children = procfs_children(process->pid);
    for (size_t i = 0; i < MIN(array_length(children), CHILDREN_EXAMINED_MOST); i++) {
        int status;
        if (child_is_dead(children[i], &status))
            array_push(process->dead_children,
                       (struct dump_dead_child){dump_name_peer(dump, children[i]), status});
    }
}

void wait_causes_find(struct dumper *dumper)
{
    array_each(dumpee, dumper->dumpees)
        explain_threads(dumper, dumpee);
    pipe_peers_find(dumper->dump);
    dumper->dump->lists_dead_children = dumper->request->targets->subprocesses;
    array_each(process, dumper->dump->processes)
        if (dumper->dump->lists_dead_children)
            find_dead_children(dumper->dump, process);
}
