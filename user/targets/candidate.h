/* The state behind targets.h, and the steps that keep it, the tally and the owner in agreement.
 * Only for this folder. */
#pragma once

#include "base/map.h"
#include "targets/filter.h"
#include "targets/hooks.h"
#include "targets/programs.h"
#include "targets/spec.h"

struct rank_watch {
    struct rank_claims claims; /* as they were last judged */
    enum launcher chosen;      /* whose is true of the process */
    uint64_t since, due;
    uint64_t cpu_time; /* of the process, before its claims were last read; else 0 */
};

struct name_watch {
    uint64_t since, due;
    uint64_t cpu_time; /* of the process, before its app was last read; else 0 */
};

/* A process that is followed, whatever it runs. */
struct candidate {
    pid_t pid;
    pid_t parent;      /* 0 unless it is here as that one's descendant */
    bool is_root;      /* named by the user */
    bool is_selected;  /* passes the filters, or descends from a process that does */
    bool is_heir;      /* it descends from one, so it may go where it likes */
    bool has_embedded; /* Python, since its exec, and so may again */
    bool was_skipped;
    bool is_late;        /* it was skipped only for being set aside */
    uint64_t birth;      /* with PROBE_ALWAYS */
    uint64_t noticed_at; /* likewise; 0 when it was there at the start */
    struct absence absence;
    uint32_t program;    /* what it last exec'd (programs.h); 0 when unknown */
    uint32_t probes;     /* for Python, since its exec */
    uint64_t footprint;  /* a hash of its memory's sizes at the last probe */
    uint64_t probe_due;  /* NEVER when none is planned */
    uint64_t search_due; /* for another Python than its dormant one */
    char *command_line;  /* with its secrets masked; NULL until wanted */
    char **ancestors;    /* array, as in a lineage */
    /* NULL while it runs none. It is kept, but not sampled, while the process is not selected. */
    struct process *python;
    struct rank_watch rank;  /* while it runs one */
    struct name_watch names; /* likewise */
};

struct targets {
    const struct target_spec *spec;
    bool name_lineage;
    bool is_frugal;
    struct target_hooks hooks;
    struct process_filter *filter; /* NULL unless the spec is wide */
    struct programs programs;      /* empty unless it is */
    struct binary_cache *binaries;

    struct map candidates; /* by pid */
    struct map pythons;    /* pid -> struct process, of those that are selected */
    uint32_t roots;
    uint32_t last_image;
    uint64_t probe_due;
    uint64_t review_due, arrivals_due, ranks_due;
    uint64_t last_departure;
    uint64_t scanned_at; /* when /proc was last listed; 0 before */
    uint64_t last_birth;
    pid_t last_pid; /* that the kernel had given out by then */
    struct targets_tally tally;
};

static inline bool targets_poll_host(const struct targets *targets)
{
    return targets->filter && targets->hooks.probing == PROBE_ALWAYS;
}

void candidate_destroy(struct candidate *candidate);
struct candidate *candidate_find(const struct targets *targets, pid_t pid);
/* `parent` is NULL unless the process is here as its descendant. */
struct candidate *candidate_add(struct targets *targets, pid_t pid, struct candidate *parent);
/* A new array, of its ancestors and itself. */
char **candidate_lineage(const struct targets *targets, struct candidate *candidate);
void candidate_skip(struct targets *targets, struct candidate *candidate, const struct error *why);
/* `info` lacks what the candidate knows. */
void candidate_give_python(struct targets *targets, struct candidate *candidate,
                           struct process_info info, const struct process *forked_from);
/* The same, for one that is new to the tally. */
struct process *candidate_admit(struct targets *targets, struct candidate *candidate,
                                struct process_info info, const struct process *forked_from);
/* It is not being profiled at this moment. The time of one that is late is left for its next
 * search. */
void candidate_note_absence(const struct targets *targets, struct candidate *candidate);
void candidate_stop_sampling(struct targets *targets, struct candidate *candidate, uint64_t time);
/* Forgets all that an exec makes untrue. */
void candidate_lose_python(struct targets *targets, struct candidate *candidate, uint64_t time);
void candidate_revise(struct targets *targets, pid_t pid);
