/* What to copy at a tick beside the frames: paths that lead from a function's local to a value.
 *
 * A program holds names and no address, so one serves every process and version from its first
 * tick. cpython/copy_compiler.c makes it, and walk_program.h runs it.
 */
#pragma once

#include "types.h"

/* All powers of two. */
#define PROGRAM_RULES_MOST 64
#define PROGRAM_OPS_MOST 512
#define PROGRAM_NAMES_MOST 512
#define NAME_BYTES 64

#define NAME_WORDS (NAME_BYTES / 8)
/* Longer text is cut. */
#define VALUE_BYTES_MOST 1024

enum copy_op_kind {
    OP_LOCAL,     /* the first of each path, and of each of its conditions */
    OP_ATTRIBUTE, /* in the instance's dict, or a slot */
    OP_KEY,       /* of a dict */
    OP_INDEX,     /* of a list or a tuple */
    OP_CALLBACK,  /* the last of an asyncio future */
    OP_IS, /* fails unless the two paths before it end in one object; gives True if it is last */
    /* One of these is the last. */
    OP_AWAITER, /* applies the rules to the frames of the task that awaits this future */
    OP_TASK,    /* the same for this task, after the frames of any that is in hand */
    OP_TEXT,
    OP_TEXT_OR_NUMBER,
    OP_RUNNING_TASK, /* is in no path: see walk_task.h */
};

struct copy_op {
    __u16 kind;
    __s16 operand; /* a name, an index, or whether an OP_IS is last */
};

/* ASCII, in characters of one width, and padded with at least one zero. */
struct copy_name {
    __u64 length; /* in characters */
    __u64 words[NAME_WORDS];
};

/* A path, and the function in whose frame it starts. Name 0 stands for any. */
struct copy_rule {
    __u16 function;
    __u16 qualified;
    __u16 file; /* how that ends. The next two names are the same, in 2 and 4 bytes a character */
    __u16 first_op;
    /* Masks of the rules that need not run further out: once its local is there, and its value. */
    __u64 ends_with_local;
    __u64 ends_with_value;
    __u64 alternatives; /* those that need not run in the frame in which it has given a value */
};

/* Differs for each single bit, by a de Bruijn sequence. clang 14 gets __builtin_ctzll wrong for
 * BPF. */
#define BIT_HASH(bit) ((bit)*0x03f79d71b4cb0a89ULL >> 58)

struct copy_program {
    __u32 op_kinds; /* a mask of those in use, so that the verifier drops the others */
    __u32 rule_count, op_count, name_count;
    __u32 tasks_module, tasks_dict;       /* for OP_RUNNING_TASK: two names */
    __u64 rules_by_length[NAME_BYTES];    /* masks, by the length of the function's name */
    __u8 rule_by_bit[PROGRAM_RULES_MOST]; /* by BIT_HASH */
    struct copy_rule rules[PROGRAM_RULES_MOST];
    struct copy_op ops[PROGRAM_OPS_MOST];
    struct copy_name names[PROGRAM_NAMES_MOST];
};

enum value_outcome {
    VALUE_TEXT, /* characters of `width` bytes follow */
    VALUE_BYTES,
    VALUE_NUMBER, /* for these three, a word follows: the magnitude */
    VALUE_NEGATIVE,
    VALUE_BOOLEAN,
    /* The rest are failures. */
    VALUE_UNSET,      /* something on the way is None or unbound */
    VALUE_MISSING,    /* there is no such local, attribute or item */
    VALUE_OTHER_TYPE, /* the path ends in something that is not copied */
    VALUE_UNREADABLE, /* or it changed meanwhile */
};

/* Begins a RANGE_COPIED_VALUE, whose address is that of one of the snapshot's frames. */
struct copied_value {
    __u8 rule;
    __u8 outcome;
    __u8 width;
    __u8 is_cut;
    __u16 op;      /* where the path ended */
    __u16 awaiter; /* 0 for that frame itself; else greater the further in, among tasks */
};
_Static_assert(sizeof(struct copied_value) == 8, "shared with BPF");

/* Begins a RANGE_TASK, whose address is that of the asyncio task that the thread is running. The
 * value is its name. If `root` is none of the snapshot's frames, a second such range has the name
 * of that frame's function. */
struct copied_task {
    struct copied_value value;
    __u64 root;      /* the address of its coroutine's frame */
    __u64 is_nested; /* the thread is in another Context than the task's own */
};
