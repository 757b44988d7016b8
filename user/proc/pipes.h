/* Which processes hold the ends of pipes. The kernel keeps no list, so this searches /proc. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

struct pipe_holders {
    pid_t *readers, *writers; /* arrays, without repeats */
};

/* A pipe with a name in a file system. */
struct fifo {
    uint64_t device, inode;
    char *name; /* without its folders, which differ between containers */
    struct pipe_holders *holders;
};

/* Start with a zeroed struct. */
struct pipe_search {
    struct map pipes;    /* inode -> struct pipe_holders */
    struct fifo *fifos;  /* array */
    struct map searched; /* processes */
    uint64_t deadline;   /* on the caller's CPU clock, so that a busy host changes no result */
    bool has_gaps;       /* a process was closed to us, or time ran out */
};

void pipe_search_deinit(struct pipe_search *search);

/* Whether a thread's descriptor is open for writing alone. */
bool pipe_is_writing_end(pid_t tid, int fd);

/* All pipes are asked for before any search. The result fills up as that goes on. It is NULL if
 * the thread's descriptor, whose link reads `name`, is no pipe. */
const struct pipe_holders *pipe_search_want(struct pipe_search *search, pid_t tid, int fd,
                                            const char *name);
/* Sets how much CPU time the searches that follow may take together. */
void pipe_search_allow(struct pipe_search *search, uint64_t time);
/* No process is searched twice. False when time is up. */
bool pipe_search_process(struct pipe_search *search, pid_t pid);
void pipe_search_all(struct pipe_search *search);
