/* A process for as long as it runs one Python: live, or in a core file. */
#pragma once

#include "cpython/gil.h"
#include "cpython/walker.h"
#include "native/code_map.h"
#include "targets/origin.h"
#include "targets/threads.h"

struct process;

/* Nothing that goes into a sample changes: a process that gets other labels is made anew. */
struct process_info {
    pid_t pid;
    pid_t parent;   /* 0 unless it is followed as that one's descendant */
    uint32_t image; /* tells the programs that one pid has run apart; never 0 */
    struct py_runtime runtime;
    struct process_origin origin;
    /* An array that names its followed ancestors, oldest first, and then itself, as py-spy does:
     * process 12:"python app.py". Empty unless that was asked for. */
    char **lineage;
};

/* Takes over what `info` points to, and borrows `space`, which is NULL for a live process.
 * `forked_from` may be NULL. */
struct process *process_create(const struct process_info *info, struct space *space,
                               const struct process *forked_from);
void process_destroy(struct process *process);
DEFINE_CLEANUP(struct process, process_destroy)

const struct process_info *process_info(const struct process *process);
/* Tells it from any other that has had its pid or its image. */
uint32_t process_incarnation(const struct process *process);
/* For a move that changes none of its labels. */
void process_note_cgroups(struct process *process, const char *cgroups);
/* As py_runtime_vacate and py_runtime_learn_rivals. */
void process_vacate_runtime(struct process *process);
bool process_learn_rivals(struct process *process, const struct py_runtime *found);
struct memory *process_memory(const struct process *process);
/* An array, as they were last read. */
const struct mapping *process_mappings(const struct process *process);
struct threads *process_threads(const struct process *process);
struct code_map *process_code_map(struct process *process, struct binary_cache *binaries);
/* For taking a snapshot of the thread, or without one of a task, with these copy_flags. */
struct py_subject process_subject(const struct process *process, const struct thread *thread,
                                  uint32_t copy);

/* An array of where its GILs were at the last process_locate_gils. */
const struct py_gil_range *process_gils(const struct process *process);
void process_locate_gils(struct process *process);
/* Whether they have changed since this was last asked. */
bool process_take_gil_news(struct process *process);
/* The `gil` of a sample of that thread in that interpreter. It locates a GIL that is new. */
uint32_t process_gil_of(struct process *process, pid_t tid, uint64_t interpreter);

/* Room for the recorder's own state, zeroed at first. It lives as long as the process. */
void *process_attachment(struct process *process, size_t size);
