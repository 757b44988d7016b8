#include "targets/process.h"

#include <string.h>

#include "base/clock.h"
#include "base/string_array.h"
#include "base/text.h"
#include "cpython/threads.h"
#include "proc/procfs.h"

/* A chain of forks has no end, and its frames would crowd out the stack. */
#define ANCESTORS_MOST 32

static void inherit_ancestors(struct process *process, struct process *parent)
{
    array_each(name, parent->ancestors)
        array_push(process->ancestors, xstrdup(*name));
    if (array_length(process->ancestors) < ANCESTORS_MOST)
        array_push(process->ancestors, process_frame_name(parent));
    else if (array_length(process->ancestors) == ANCESTORS_MOST)
        array_push(process->ancestors, xstrdup("process " CUT_MARK));
}

struct process *process_create(pid_t pid, struct process *parent)
{
    struct process *process = xcalloc(1, sizeof(*process));
    process->pid = pid;
    process->incarnation = clock_now();
    process->probe_due = NEVER;
    process->image_fd = -1;
    live_space_init(&process->live, pid);
    if (parent)
        inherit_ancestors(process, parent);
    return process;
}

void process_reset(struct process *process)
{
    while (map_length(&process->threads))
        process_remove_thread(process, map_pointer_at(&process->threads, 0));
    map_free(&process->threads);
    py_thread_names_free(&process->names);
    code_map_destroy(TAKE(process->code));
    array_free(process->gils);
    array_free(process->root_frames);
    process_origin_deinit(&process->origin);
    free(TAKE(process->command_line));
    cleanup_close(&process->image_fd);
    space_deinit(&process->live.space);
    live_space_init(&process->live, process->pid);
    process->image = process->epoch = process->probes = process->listed_threads = 0;
    process->names_time = process->idents_time = 0;
    process->tid_hint = 0;
}

void process_destroy(struct process *process)
{
    if (!process)
        return;
    process_reset(process);
    strings_free(&process->ancestors);
    free(process);
}

void process_inherit_python(struct process *process, const struct process *parent)
{
    process->image = parent->image;
    process->runtime = parent->runtime;
    process->tid_hint = parent->tid_hint;
    space_inherit(&process->live.space, &parent->live.space);
    process_origin_copy(&process->origin, &parent->origin);
    array_each(gil, parent->gils)
        array_push(process->gils, *gil);
}

const char *process_command_line(struct process *process)
{
    if (!process->command_line)
        process->command_line = procfs_masked_command_line(process->pid);
    return process->command_line ? process->command_line : "";
}

char *process_frame_name(struct process *process)
{
    return xasprintf("process %d:\"%s\"", process->pid, process_command_line(process));
}

bool process_locate_gils(struct process *process)
{
    AUTO_ARRAY struct py_gil_range *gils =
        py_gil_ranges(&process->runtime, process_memory(process));
    size_t count = array_length(gils);
    if (!count || (count == array_length(process->gils) &&
                   memcmp(gils, process->gils, count * sizeof(*gils)) == 0))
        return false;
    array_free(process->gils);
    process->gils = TAKE(gils);
    return true;
}

struct thread *process_thread(struct process *process, pid_t tid, uint64_t now)
{
    struct thread *thread = map_get_pointer(&process->threads, tid);
    if (!thread) {
        thread = xcalloc(1, sizeof(*thread));
        *thread = (struct thread){.tid = tid, .first_seen = now, .counts_fd = -1};
        map_put_pointer(&process->threads, tid, thread);
    }
    thread->last_seen = now;
    return thread;
}

void process_remove_thread(struct process *process, struct thread *thread)
{
    map_remove(&process->threads, thread->tid);
    cleanup_close(&thread->counts_fd);
    free(thread->name);
    free(thread);
}

struct py_subject process_subject(const struct process *process, const struct thread *thread,
                                  uint32_t copy)
{
    return (struct py_subject){
        .runtime = &process->runtime,
        .pid = process->pid,
        .tid = thread->tid,
        .image = process->image,
        .incarnation = process->incarnation,
        .copy = copy,
        .ident = thread->ident,
        .state = thread->state,
        .find_state = true,
    };
}
