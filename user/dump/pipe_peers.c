#include "dump/pipe_peers.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/pipes.h"
#include "proc/procfs.h"

/* CPU time. A server at rest polls a pipe of its own, which is not worth a long search. */
#define TIME_FOR_RELATIVES (20 * MILLISECOND)
#define TIME_FOR_STRANGERS (20 * MILLISECOND)
#define TIME_FOR_STRANGERS_OF_POLLS MILLISECOND

struct wanted_end {
    pid_t pid;
    bool is_polled;
    struct dump_descriptor *descriptor;
    pid_t *const *holders; /* the search's array */
};

struct dump_peer dump_name_peer(struct dump *dump, pid_t pid)
{
    struct task_status status;
    AUTO_FREE char *name =
        procfs_status(pid, &status) ? utf8_clean(status.name, strlen(status.name)) : NULL;
    return (struct dump_peer){pid, dump_keep(dump, name)};
}

static void want_ends(struct wanted_end **wanted, struct pipe_search *search, pid_t pid,
                      const struct dump_thread *thread)
{
    array_each(descriptor, thread->wait.descriptors) {
        const struct pipe_holders *holders =
            pipe_search_want(search, thread->tid, descriptor->fd, descriptor->object);
        if (!holders)
            continue;
        bool writes = pipe_is_writing_end(thread->tid, descriptor->fd);
        descriptor->other_end = writes ? END_READS : END_WRITES;
        array_push(*wanted, (struct wanted_end){pid, thread->wait.is_polling, descriptor,
                                                writes ? &holders->readers : &holders->writers});
    }
}

static void search_children(struct pipe_search *search, pid_t pid)
{
    AUTO_ARRAY pid_t *children = procfs_children(pid);
    array_each(child, children)
        if (!pipe_search_process(search, *child))
            return;
}

/* A pipe is nearly always shared with a child, a parent, or a sibling in a shell's pipeline. */
static void search_relatives(struct pipe_search *search, const struct wanted_end *wanted)
{
    AUTO(map_free) struct map parents = {0};
    array_each(end, wanted)
        pipe_search_process(search, end->pid);
    array_each(end, wanted) {
        struct task_stat stat;
        if ((end > wanted && end[-1].pid == end->pid) || !procfs_stat(end->pid, &stat))
            continue;
        search_children(search, end->pid);
        if (!stat.parent || map_find(&parents, stat.parent))
            continue;
        map_put(&parents, stat.parent, true);
        if (pipe_search_process(search, stat.parent))
            search_children(search, stat.parent);
    }
}

static bool has_other_holder(const struct wanted_end *end)
{
    array_each(holder, *end->holders)
        if (*holder != end->pid && *holder != getpid())
            return true;
    return false;
}

static uint64_t time_for_strangers(const struct wanted_end *wanted)
{
    uint64_t time = 0;
    array_each(end, wanted)
        if (!has_other_holder(end))
            time = MAX(time, end->is_polled ? TIME_FOR_STRANGERS_OF_POLLS : TIME_FOR_STRANGERS);
    return time;
}

static void name_holders(struct dump *dump, const struct wanted_end *end, enum peer_search reach)
{
    struct dump_peers *peers = &end->descriptor->peers;
    /* A named pipe may be open under another name, and anyone may yet open it. */
    end->descriptor->reach = end->descriptor->object[0] == '/' ? SEARCHED_PART : reach;
    array_each(holder, *end->holders) {
        if (*holder == getpid())
            continue;
        if (peers->count++ < NAMED_PEERS_MOST)
            array_push(peers->named, dump_name_peer(dump, *holder));
    }
}

void pipe_peers_find(struct dump *dump)
{
    AUTO(pipe_search_deinit) struct pipe_search search = {0};
    AUTO_ARRAY struct wanted_end *wanted = NULL;
    array_each(process, dump->processes) {
        array_each(thread, process->threads)
            want_ends(&wanted, &search, process->pid, thread);
    }
    pipe_search_allow(&search, TIME_FOR_RELATIVES);
    search_relatives(&search, wanted);
    uint64_t time = time_for_strangers(wanted);
    enum peer_search reach = SEARCHED_PART;
    if (time) {
        pipe_search_allow(&search, time);
        pipe_search_all(&search);
    }
    if (time && !search.has_gaps)
        reach = procfs_own_pid_namespace() ? SEARCHED_NAMESPACE : SEARCHED_HOST;
    array_each(end, wanted)
        name_holders(dump, end, reach);
}
