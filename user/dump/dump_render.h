/* Turns snapshots into the threads of a dump, whichever way they were taken. */
#pragma once

#include "cpython/gil.h"
#include "cpython/threads.h"
#include "cpython/walker.h"
#include "dump/dump.h"
#include "proc/descriptor.h"
#include "proc/page_cache.h"
#include "proc/short_path.h"
#include "unwind/native_frames.h"
#include "unwind/stack.h"

/* What all the processes of a dump share. */
struct renderer {
    struct dump *dump;
    const struct dump_request *request;
    struct binary_cache *binaries;
    struct code_cache *codes;
    struct short_paths *paths;
    struct native_frames *native;
    struct page_cache *pages;
    struct py_stack *stack;
    struct dump_frame *names; /* array */
    struct map name_indexes;  /* by the identity of a code object */
};

void renderer_init(struct renderer *renderer, struct dump *dump,
                   const struct dump_request *request);
void renderer_deinit(struct renderer *renderer);
/* What snapshots must hold for the request: enum copy_flags. */
uint32_t renderer_copy_flags(const struct renderer *renderer);

/* A process that is being dumped. */
struct dump_source {
    size_t index; /* among the dump's processes */
    struct space *space;
    struct py_runtime runtime;
    struct py_thread *states; /* array, in step with the process's threads */
    struct py_gil_range *gils;
    struct map short_paths;
    struct code_map *code;           /* only for native frames */
    struct descriptors *descriptors; /* NULL for a core */
};

/* Finds Python in `source->space`, and lists its thread states. */
bool dump_source_open(struct dump_source *source, struct renderer *renderer, enum py_search *result,
                      struct error *err);
void dump_source_deinit(struct dump_source *source);
/* Adds `process` to the dump, with a thread for each state but no frames yet. `tids` and
 * `inner_tids` are arrays of the same OS threads, and the states have their inner_tid by now. */
void dump_source_add(struct dump_source *source, struct renderer *renderer,
                     struct dump_process process, const pid_t *tids, const pid_t *inner_tids);

static inline struct dump_thread *dump_source_threads(const struct dump_source *source,
                                                      const struct renderer *renderer)
{
    return renderer->dump->processes[source->index].threads;
}

struct py_subject dump_source_subject(const struct dump_source *source,
                                      const struct renderer *renderer, size_t thread);

/* Fills in one of the source's threads. False when the snapshot is torn: try another. */
bool renderer_render(struct renderer *renderer, struct dump_source *source, size_t thread,
                     const struct snapshot *snapshot);
/* Takes out the threads that turned out not to be any. */
void renderer_finish(struct renderer *renderer);
