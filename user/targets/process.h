/* A process that is being followed, and its threads. */
#pragma once

#include "base/map.h"
#include "capture/reader.h"
#include "cpython/gil.h"
#include "native/code_map.h"
#include "profile/profile.h"
#include "protocol.h"
#include "targets/origin.h"

enum outcome {
    OUTCOME_NONE,    /* there is no observation, or it is of an earlier profile */
    OUTCOME_IGNORED, /* no Python frames, or filtered out */
    OUTCOME_KEPT,
    OUTCOME_CUT,
    OUTCOME_TORN,
    OUTCOME_UNREADABLE,
};

/* A snapshot, named. It can be counted again for as long as the thread stays where it is. */
struct observation {
    enum outcome outcome;
    uint32_t epoch; /* of the profile that the ids belong to */
    stack_id stack;
    origin_id origin;
    enum thread_state state;
    uint32_t gil; /* as in struct sample */
};

struct thread {
    pid_t tid;
    pid_t inner_tid; /* 0 until asked for */
    uint64_t ident;  /* 0 until known */
    uint64_t state;  /* where its PyThreadState last was */
    char *name;      /* NULL when it has none */
    uint64_t born;   /* 0 unless it started during a wall-clock recording under BPF */
    uint64_t first_seen, last_seen;
    uint64_t ident_due, name_due; /* when to look for them again */

    uint32_t gil; /* as in struct sample, while in `gil_interpreter` and until `gil_due` */
    uint64_t gil_interpreter, gil_due;

    int64_t paid[ACTIVITY_COUNT]; /* how much of each activity's time has been counted */
    struct observation last[ACTIVITY_COUNT];
    uint64_t last_paid[ACTIVITY_COUNT]; /* when each of those was last known to hold */

    struct thread_clock *clock; /* under BPF */
    uint32_t still_seal;        /* the clock's, when the thread was last read */
    int counts_fd;              /* under polling */
    struct thread_counts counts;
    bool is_still; /* it was last read where `still_seal` or `counts` show it to be */
};

struct process {
    pid_t pid;
    uint32_t incarnation; /* tells it from the pid's last owner */
    bool is_root;         /* named by the user */
    bool is_selected;     /* passes the filters, or descends from a process that does */
    bool was_skipped;
    uint32_t program;   /* what it last exec'd (programs.h); 0 when unknown */
    uint32_t probes;    /* for Python, since its exec */
    uint64_t footprint; /* a hash of its memory's sizes at the last probe */
    uint64_t probe_due; /* NEVER when none is planned */
    char *command_line; /* with its secrets masked; NULL until wanted */
    char **ancestors;   /* array of the names of its followed ancestors, oldest first */
    struct live_space live;
    int image_fd; /* under polling: reads empty once it has exec'd or exited */

    /* The rest holds while it runs Python. */
    uint32_t image; /* 0 when it does not */
    struct py_runtime runtime;
    struct process_origin origin;
    struct py_gil_range *gils;
    bool has_new_gil;      /* that BPF has yet to be told of */
    struct code_map *code; /* NULL until native frames are wanted */
    struct map threads;    /* tid -> struct thread; only where threads are told apart */
    struct map names;      /* of threads, by ident */
    uint64_t names_time, idents_time;
    int32_t tid_hint;
    uint32_t listed_threads; /* under polling: how many there were */

    /* What the recorder made of it, for the profile of `epoch`. */
    uint32_t epoch;
    labels_id labels;
    origin_id plain_origin;
    frame_id *root_frames; /* array */
};

/* `parent` may be NULL. */
struct process *process_create(pid_t pid, struct process *parent);
void process_destroy(struct process *process);

/* Starts from what is known of a parent that it has just been forked from. */
void process_inherit_python(struct process *process, const struct process *parent);
/* Forgets all that an exec makes untrue. */
void process_reset(struct process *process);
const char *process_command_line(struct process *process);
/* A new string, as in py-spy: process 12:"python app.py". */
char *process_frame_name(struct process *process);
/* Reads where its GILs are, and says whether that has changed. */
bool process_locate_gils(struct process *process);

static inline struct memory *process_memory(struct process *process)
{
    return &process->live.memory.memory;
}

/* Adds the thread if it is new. */
struct thread *process_thread(struct process *process, pid_t tid, uint64_t now);
void process_remove_thread(struct process *process, struct thread *thread);
struct py_subject process_subject(const struct process *process, const struct thread *thread,
                                  uint32_t copy);
