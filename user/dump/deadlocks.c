/* Each thread waits for at most one other. All are taken to be stuck at first, and those whose
 * wait could end are struck off until none is left to strike. The rest lead to a cycle, or to a
 * lock whose holder has gone.
 *
 * The proof: each thread was sighted before any holder was read, and has not run when the last
 * has been. So none released anything, and all those waits held at one instant. */
#include "dump/deadlocks.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "dump/native_locks.h"
#include "dump/second_look.h"
#include "proc/futex.h"
#include "proc/procfs.h"

struct wait_node {
    struct wait_group *group;
    struct dump_thread *thread;
    const struct sighting *sighting;
    bool is_stuck;
    bool is_parked;         /* only another thread of its process can wake it */
    struct wait_node *next; /* NULL when the holder has gone */
    bool is_visited;
    uint32_t deadlock; /* that it is in or behind, from 1 */
    bool is_member;
};

/* The threads of one process. */
struct wait_group {
    pid_t pid;
    bool may_be_forked;
    bool
        is_python_2; /* where a thread that awaits work cannot be told from one that wants a Lock */
    bool has_new_threads;
    struct wait_node *witness; /* one that is stuck, if none of them can ever run again */
};

struct wait_graph {
    struct dump *dump;
    struct wait_group *groups; /* array, in step with the dumpees */
    struct wait_node *nodes;   /* array */
    struct map by_tid;         /* indexes into the nodes */
    struct map by_pid;         /* pointers to the groups */
    struct map orphaned;       /* the deadlock of each lock whose holder has gone */
};

static void graph_deinit(struct wait_graph *graph)
{
    array_free(graph->groups);
    array_free(graph->nodes);
    map_free(&graph->by_tid);
    map_free(&graph->by_pid);
    map_free(&graph->orphaned);
}

static struct wait_node *node_of(const struct wait_graph *graph, pid_t tid)
{
    const uint64_t *index = map_find(&graph->by_tid, tid);
    return index ? &graph->nodes[*index] : NULL;
}

static bool is_kind(const struct dump_lock *lock, const char *kind)
{
    return lock->kind && text_equal(lock->kind, kind);
}

static bool wants_unclaimed_lock(const struct wait_node *node)
{
    const struct dump_lock *lock = &node->thread->wait.lock;
    return is_kind(lock, LOCK_KIND_PLAIN) && !lock->holder && !node->group->is_python_2;
}

static bool has_edge(const struct wait_graph *graph, const struct wait_node *node)
{
    const struct dump_lock *lock = &node->thread->wait.lock;
    if (is_kind(lock, LOCK_KIND_GIL))
        return graph->dump->core ? lock->holder : node->sighting->gil_holder;
    return call_waits_for_ever(&node->sighting->call) && !lock->has_timeout &&
           !lock->has_other_keys &&
           (lock->holder_pid || lock->joined || lock->holder_is_gone || wants_unclaimed_lock(node));
}

/* A thread has a state in each interpreter that it has been in. */
static void add_node(struct wait_graph *graph, struct wait_node node)
{
    const struct system_call *call = &node.sighting->call;
    if (node.sighting->gil_holder)
        node.thread->wait.lock = (struct dump_lock){LOCK_KIND_GIL, .holder_pid = node.group->pid,
                                                    .address = node.thread->wait.lock.address,
                                                    .holder = node.sighting->gil_holder};
    node.is_stuck = has_edge(graph, &node);
    node.is_parked = futex_waits_for_ever(call) && futex_is_private(call);
    struct wait_node *known = node_of(graph, node.thread->tid);
    if (!known) {
        map_put(&graph->by_tid, node.thread->tid, array_length(graph->nodes));
        array_push(graph->nodes, node);
    } else if (node.is_stuck && (!known->is_stuck || !known->sighting->frames)) {
        *known = node;
    }
}

static void build(struct wait_graph *graph, struct dumpee *dumpees)
{
    array_each(dumpee, dumpees)
        array_push(graph->groups, (struct wait_group){.pid = process_info(dumpee->process)->pid});
    array_each(group, graph->groups) {
        struct dumpee *dumpee = &dumpees[group - graph->groups];
        group->may_be_forked = graph->dump->core;
        group->is_python_2 = !py_since(&process_info(dumpee->process)->runtime.version, 0);
        map_put_pointer(&graph->by_pid, group->pid, group);
        for (size_t i = 0; i < array_length(dumpee->states); i++) {
            struct dump_thread *thread = dumpee_thread(dumpee, i);
            if (thread->tid)
                add_node(graph,
                         (struct wait_node){group, thread, .sighting = dumpee_sighting(dumpee, i)});
        }
    }
}

/* A wait for another process makes the best witness, as that is how a cycle gets back. */
static void find_witnesses(struct wait_graph *graph)
{
    array_each(group, graph->groups)
        group->witness = NULL;
    array_each(node, graph->nodes) {
        if (node->is_stuck && !node->group->has_new_threads &&
            (!node->group->witness || node->sighting->call.number != SYS_futex))
            node->group->witness = node;
    }
    array_each(node, graph->nodes) {
        if (!node->is_stuck && !node->is_parked)
            node->group->witness = NULL;
    }
}

/* The thread that forked lives on as the child's first, under a new id, and may yet release a mutex
 * that it took before. */
static bool is_orphaned_for_good(const struct wait_graph *graph, const struct wait_node *node)
{
    const struct wait_node *first = node_of(graph, node->group->pid);
    return !is_kind(&node->thread->wait.lock, LOCK_KIND_MUTEX) || !node->group->may_be_forked ||
           node->group->witness || (first && first->is_stuck);
}

/* Any thread may release a plain Lock. A main thread that awaits work may be waiting for a signal.
 */
static bool is_abandoned(const struct wait_graph *graph, const struct wait_node *node)
{
    const struct wait_node *first = node_of(graph, node->group->pid);
    return node->group->witness && first && first->is_stuck;
}

/* Any thread may release the lock of a process, so all of them must be at a standstill. */
static bool stays_stuck(const struct wait_graph *graph, struct wait_node *node)
{
    const struct dump_lock *lock = &node->thread->wait.lock;
    if (lock->holder_is_gone)
        return is_orphaned_for_good(graph, node);
    if (wants_unclaimed_lock(node))
        return is_abandoned(graph, node);
    const struct wait_group *group = map_get_pointer(&graph->by_pid, lock->holder_pid);
    pid_t tid = lock->holder ?: lock->joined;
    node->next = tid ? node_of(graph, tid) : group ? group->witness : NULL;
    return node->next && node->next->is_stuck;
}

/* Says whether any thread is left. */
static bool strike_off(struct wait_graph *graph)
{
    for (;;) {
        bool has_struck = false, has_kept = false;
        find_witnesses(graph);
        array_each(node, graph->nodes) {
            if (!node->is_stuck)
                continue;
            node->is_stuck = stays_stuck(graph, node);
            has_struck |= !node->is_stuck;
            has_kept |= node->is_stuck;
        }
        if (!has_struck || !has_kept)
            return has_kept;
    }
}

/* A waiter for a GIL wakes, but cannot leave its wait while the holder stands still. A thread that
 * is stopped may have been woken before that. */
static void demand_stillness(struct wait_graph *graph)
{
    array_each(node, graph->nodes) {
        pid_t pid = node->group->pid, tid = node->thread->tid;
        struct task_stat stat;
        if (node->sighting->gil_holder || !(node->is_stuck || node->is_parked))
            continue;
        node->is_parked &= procfs_thread_stat(pid, tid, &stat) && stat.state == 'S';
        if (!sighting_holds(node->sighting, pid, tid))
            node->is_stuck = node->is_parked = false;
    }
    array_each(group, graph->groups) {
        struct task_stat stat;
        group->may_be_forked = !procfs_stat(group->pid, &stat) || stat.is_plain_fork;
        AUTO_ARRAY pid_t *tids = procfs_threads(group->pid);
        array_each(tid, tids)
            group->has_new_threads |= !node_of(graph, *tid);
    }
}

static void enrol(struct wait_graph *graph, struct wait_node *node, uint32_t deadlock)
{
    node->deadlock = deadlock;
    node->is_member = true;
    const struct dump_thread *thread = node->thread;
    struct dump_link link = {node->group->pid, thread->tid,  thread->state ? thread->ident : 0,
                             thread->state,    thread->name, thread->wait.object,
                             thread->wait.lock};
    array_push(graph->dump->deadlocks[deadlock - 1].links, link);
}

static uint32_t open_deadlock(struct wait_graph *graph)
{
    array_push(graph->dump->deadlocks, (struct dump_deadlock){0});
    return array_length(graph->dump->deadlocks);
}

/* It starts at the lowest id, so that it reads alike each time. */
static void add_cycle(struct wait_graph *graph, struct wait_node *entry)
{
    struct wait_node *first = entry;
    for (struct wait_node *node = entry->next; node != entry; node = node->next)
        first = node->thread->tid < first->thread->tid ? node : first;
    uint32_t deadlock = open_deadlock(graph);
    for (struct wait_node *node = first; !node->deadlock; node = node->next)
        enrol(graph, node, deadlock);
}

static void add_orphan(struct wait_graph *graph, struct wait_node *node)
{
    uint64_t lock[] = {node->group->pid, node->thread->wait.lock.address};
    uint64_t key = hash_bytes(lock, sizeof(lock));
    if (!map_find(&graph->orphaned, key))
        map_put(&graph->orphaned, key, open_deadlock(graph));
    struct dump_lock *wanted = &node->thread->wait.lock;
    wanted->is_abandoned = !wanted->holder_is_gone;
    wanted->is_in_fork = node->group->may_be_forked && !graph->dump->core;
    enrol(graph, node, *map_find(&graph->orphaned, key));
}

static void follow(struct wait_graph *graph, struct wait_node *start)
{
    struct wait_node *end = start;
    for (; !end->is_visited && end->next; end = end->next)
        end->is_visited = true;
    if (!end->deadlock)
        (end->next ? add_cycle : add_orphan)(graph, end);
    for (struct wait_node *node = start; !node->deadlock; node = node->next) {
        node->deadlock = end->deadlock;
        array_push(graph->dump->deadlocks[end->deadlock - 1].behind, node->thread->tid);
    }
}

static void mark_threads(const struct wait_graph *graph)
{
    array_each(process, graph->dump->processes) {
        array_each(thread, process->threads) {
            const struct wait_node *node = node_of(graph, thread->tid);
            thread->is_deadlocked = node && node->is_member;
            thread->is_behind_deadlock = node && node->is_stuck && !node->is_member;
        }
    }
}

void deadlocks_find(struct dump *dump, struct dumpee *dumpees)
{
    AUTO(graph_deinit) struct wait_graph graph = {.dump = dump};
    build(&graph, dumpees);
    if (!strike_off(&graph))
        return;
    if (!dump->core)
        demand_stillness(&graph);
    strike_off(&graph);
    /* The oldest threads come last. */
    for (size_t i = array_length(graph.nodes); i-- > 0;)
        if (graph.nodes[i].is_stuck)
            follow(&graph, &graph.nodes[i]);
    mark_threads(&graph);
}
