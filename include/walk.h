/* The state of one walk over a thread, and the means to copy its memory.
 *
 * walk_thread.h, walk_frames.h and walk_ranges.h are compiled both into BPF and into userspace, so
 * that every sampler takes the same snapshot. They only copy and follow pointers. Their loops are
 * written as steps, which BPF calls through functions that the verifier checks once.
 *
 * The includer defines walk_read.
 */
#pragma once

#include "snapshot.h"
#include "walk_layout.h"

#define WALK_INLINE static inline __attribute__((always_inline))

#define PAGE_BYTES 4096
#define MAX_THREAD_STATES 8192

/* Offsets are masked to these sizes, so that no table can lead a read out of its buffer. */
#define THREAD_SPAN 512
#define FRAME_SPAN 256
#define CODE_SPAN 256
#define WINDOW_SIZE 4096

struct walk {
    struct walk_layout layout;
    struct walk_roots roots;
    __u64 source; /* walk_read's own */
    __u64 salt;   /* keeps the identities of different processes apart */
    __u32 copy;   /* enum copy_flags */
    __u32 cursor; /* how far the present loop has come */

    /* Searching for the thread state. */
    __u64 next_interpreter;
    __u64 candidate;
    __u64 best;
    __u64 best_rank;
    __u64 nearest;

    /* Following the frames. */
    __u64 frame;
    __u64 chunk;
    __u64 chunk_end;
    __u64 chunk_previous;
    __u64 stack_top; /* 0 once the walk has left the top chunk */
    __u64 window_start;
    __u64 window_end;
    __u64 last_code; /* the one in `code` */
    __u64 last_identity;
    __u64 last_file;
    __u64 last_file_digest;

    /* Copying the user stack. */
    __u64 stack_at;
    __u64 stack_end;

    __u8 thread[THREAD_SPAN + 8];
    __u8 code[CODE_SPAN + 8];
    __u8 window[WINDOW_SIZE + FRAME_SPAN + 8];

    struct snapshot snapshot;
    __u8 body[SNAPSHOT_MAX_SIZE - sizeof(struct snapshot)];
    __u8 slack[PAGE_BYTES + 64]; /* the verifier cannot relate an offset to a size */
};

/* All or nothing. */
WALK_INLINE bool walk_read(struct walk *walk, void *to, __u32 size, __u64 from);

#ifdef __bpf__
/* Stops the compiler from checking one register and using another. */
#define PIN_VALUE(variable) __asm__ volatile("" : "+r"(variable))
typedef __u64 loose_u64;
typedef __u32 loose_u32;
#else
#define PIN_VALUE(variable) (void)(variable)
typedef __u64 __attribute__((aligned(1), may_alias)) loose_u64;
typedef __u32 __attribute__((aligned(1), may_alias)) loose_u32;
#endif

#define WORD_AT(buffer, offset, span) (*(const loose_u64 *)&(buffer)[(offset) & ((span)-1)])
#define INT_AT(buffer, offset, span) (*(const loose_u32 *)&(buffer)[(offset) & ((span)-1)])
#define BYTE_AT(buffer, offset, span) ((buffer)[(offset) & ((span)-1)])

#define THREAD_WORD(walk, field) WORD_AT((walk)->thread, (walk)->layout.field, THREAD_SPAN)
#define THREAD_INT(walk, field) INT_AT((walk)->thread, (walk)->layout.field, THREAD_SPAN)
#define CODE_WORD(walk, field) WORD_AT((walk)->code, (walk)->layout.field, CODE_SPAN)
#define CODE_INT(walk, field) INT_AT((walk)->code, (walk)->layout.field, CODE_SPAN)
#define HAS_FIELD(walk, field) ((walk)->layout.field != FIELD_ABSENT)

/* 0 when unreadable. */
WALK_INLINE __u64 walk_word(struct walk *walk, __u64 address)
{
    __u64 word = 0;
    return walk_read(walk, &word, sizeof(word), address) ? word : 0;
}

WALK_INLINE __u64 mix_word(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

WALK_INLINE __u64 image_salt(__u32 pid, __u32 image)
{
    return mix_word(pid, (__u64)image << 32);
}

/* `index` is below SNAPSHOT_MAX_FRAMES. */
WALK_INLINE struct frame_copy *walk_frame_at(struct walk *walk, __u64 index)
{
    return (struct frame_copy *)walk->body + index;
}

/* The layout and the roots are the caller's to fill. */
WALK_INLINE void walk_begin(struct walk *walk, __u32 pid, __u32 tid, __u32 image)
{
    __builtin_memset(&walk->snapshot, 0, sizeof(walk->snapshot));
    walk->snapshot.size = sizeof(walk->snapshot);
    walk->snapshot.pid = pid;
    walk->snapshot.tid = tid;
    walk->snapshot.image = image;
    walk->snapshot.call.number = NO_SYSCALL;
    walk->salt = image_salt(pid, image);
    walk->frame = 0;
    walk->last_code = 0;
    walk->last_file = 0;
}
