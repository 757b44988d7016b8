/* The state of a walk's run of its copy program. */
#pragma once

#include "copy_program.h"
#include "snapshot.h"

#define MEMO_BITS 10
#define TASK_WORDS 24

/* What the next step does. */
enum run_stage {
    STAGE_FRAME,  /* turns to the next frame */
    STAGE_MATCH,  /* tests whether one rule is for its function */
    STAGE_RULE,   /* starts the next rule that is */
    STAGE_OP,     /* starts the next operation */
    STAGE_LOCALS, /* each of these three compares one name */
    STAGE_ENTRIES,
    STAGE_MEMBERS,
    STAGE_TAKE,   /* goes on with the object that `slot` points to */
    STAGE_REPORT, /* adds the outcome to the snapshot */
};

/* What never changes about a code object, or a class. */
struct memo {
    __u64 key;
    __u64 value;
};

/* The keys of a dict, or of an instance. */
struct entry_search {
    __u64 first_key, stride;
    __u64 values; /* an array that replaces the word after each key, or 0 */
    __u64 count, left;
    __u64 keys, memo_key; /* the second is 0 unless where the key lies can be remembered */
    __u64 known;          /* then 1 + that index, if it was */
};

/* Up to 3.10 the names of a frame's slots are in three tuples. */
struct local_search {
    __u64 plain, cells, free;
    __u64 plain_end, cells_end;
};

/* What the next step of walk_task.h does. */
enum running_stage {
    RUNNING_START,
    RUNNING_MODULE,    /* seeks _asyncio */
    RUNNING_DICT,      /* and in it, the dict of running tasks */
    RUNNING_LOOPS,     /* opens that, which is `object` */
    RUNNING_CANDIDATE, /* turns to the next of its tasks */
    RUNNING_COROUTINE, /* seeks that one's coroutine */
    RUNNING_FRAMES,    /* and its frame, among the snapshot's */
    RUNNING_TEXT,      /* measures a name */
    RUNNING_REPORT,    /* and adds it to the snapshot */
};

#define BUILD_HINTS 32

struct running_search {
    __u64 stage;
    __u64 context; /* the thread's */
    __u64 memo_key;
    __u64 task, task_size, tried;
    __u64 slot, root; /* where it has its coroutine, and that one's frame */
    __u64 sought, frames_left, is_elsewhere;

    /* These outlast the walk. */
    __u64 module_hint;
    __u8 word_hints[BUILD_HINTS];
};

struct program_run {
    __u64 stage;
    __u64 site_count, next_site;
    __u64 anchor; /* the address of the snapshot's frame that is in hand */
    __u64 frame, code, identity;
    __u64 candidates, matches, ended; /* masks of rules */
    __u64 is_unsure;                  /* a name could not be read */

    __u64 rule, op;
    __u64 slot, object, type, type_flags, cells_opened;
    __u64 earlier;     /* the object in which the path before this one ended */
    __u64 index;       /* of any search */
    __u64 member_type; /* whose members are being searched */
    __u64 member;
    struct entry_search entries;
    struct local_search locals;

    /* The task that an OP_TASK has led to and that is still to be entered, and that one's rule. */
    __u64 task, task_rule, task_words_tried;
    /* The task in hand. */
    __u64 coroutine, coroutine_type, depth;
    __u64 future, future_slot;
    struct frame_copy awaiting;

    struct copied_value value;
    __u64 content, content_size; /* where its bytes are */
    __u64 number;

    /* Scratch. A string's header is read to just before its characters. */
    __u64 words[TASK_WORDS];

    /* These outlast the walk. */
    __u16 hints[PROGRAM_OPS_MOST]; /* where each last found its key */
    __u64 task_hint;               /* which word of a task was last its coroutine */
    struct memo memos[1 << MEMO_BITS];

    __u16 sites[SNAPSHOT_MAX_FRAMES]; /* the indexes of the frames in which a rule may start */

    struct running_search running;
};
