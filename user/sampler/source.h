/* A way of sampling: it watches the targets' lives, and feeds the recorder. */
#pragma once

#include "sampler/other_programs.h"
#include "sampler/recorder.h"
#include "sampler/task_clock.h"
#include "targets/targets.h"

struct source {
    const char *name;
    int fd;       /* readable when there is urgent work, or -1 */
    uint64_t due; /* when there is work in any case */
    /* May be NULL. What can take long, and so comes before the recording's start. */
    void (*prepare)(struct source *source);
    void (*start)(struct source *source, uint64_t now);
    void (*work)(struct source *source, uint64_t now);
    /* Counts what is still owed to threads, before the profile is closed. */
    void (*settle)(struct source *source, bool for_good);
    void (*destroy)(struct source *source);
    /* May be NULL. Keeps what arrives while `work` cannot be called. Takes the source. */
    void (*hold)(void *source);
    void (*move)(struct source *source, struct copier *copier);
    bool shows_throttling;
    bool awaits_exits; /* processes that have ended may yet use time */
    struct other_programs others;
};

/* Both attach to the targets, and borrow their arguments. */
struct source *bpf_source_create(struct targets *targets, struct recorder *recorder,
                                 struct error *err);
/* With `blocking`, a running thread is stopped while it is read. */
struct source *poll_source_create(struct targets *targets, struct recorder *recorder, bool blocking,
                                  struct error *err);

/* Between half and one and a half times `mean`, so that no work keeps in step with it. */
static inline uint64_t varied_pause(uint64_t mean)
{
    return mean / 2 + (uint64_t)(drand48() * (double)mean);
}
