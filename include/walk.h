/* The state of one walk over a thread, and the means to copy its memory.
 *
 * walk_thread.h, walk_frames.h and walk_ranges.h are compiled both into BPF and into userspace, so
 * that every sampler takes the same snapshot. They only copy and follow pointers. Their loops are
 * written as steps, which BPF calls through functions that the verifier checks once.
 *
 * The includer defines walk_read, walk_peek, walk_recall_code, walk_note_code, walk_find_stack,
 * walk_may_trust_guess, walk_keeps_in_register and walk_program.
 */
#pragma once

#include "snapshot.h"
#include "walk_layout.h"
#include "walk_notes.h"
#include "walk_run.h"

#define WALK_INLINE static inline __attribute__((always_inline))

/* One copy for all callers: the time to load a program follows its length. */
#define WALK_SHARED static __attribute__((noinline, unused))

#define GOLDEN_FACTOR 0x9e3779b97f4a7c15ULL
#define PAGE_BYTES 4096

/* Offsets are masked to these sizes, so that no table can lead a read out of its buffer. */
#define HEADER_SPAN 32
#define THREAD_SPAN 512
#define FRAME_SPAN 256
#define CODE_SPAN 256
#define WINDOW_SIZE 4096
#define TEXT_WORDS 16
#define PEEK_MOST 256
#define ARENA_SIZE (1 << 17)
/* No step peeks at more. */
#define STEP_PEEKS_MOST (16 * PEEK_MOST)

struct walk {
    struct walk_layout layout;
    struct walk_roots roots;
    __u64 source; /* outside BPF: what walk_read reads */
    __u64 salt;   /* keeps the identities of different processes apart */
    __u32 copy;   /* enum copy_flags */
    __u32 cursor; /* how far the present loop has come */

    /* Only in BPF. */
    __u64 index;    /* of the workspace */
    __u64 loop;     /* enum loop: what a step does now */
    __u64 epoch;    /* what the keys of known code have in common now; 0 when there is no telling */
    __u64 last_new; /* the index of the outermost frame whose code is new */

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
    __u64 peeked;      /* how much of the arena is taken */
    __u64 round;       /* counts the times that it was emptied */
    __u64 first_round; /* of this walk */
    __u64 last_code;
    __u64 last_identity;
    __u64 last_file;
    __u64 last_file_term;

    /* Copying the user stack. */
    __u64 stack_at;
    __u64 stack_end;

    struct stack_scan scan;
    struct loan_search loan;
    struct collector_search collector;
    struct jit_search jit;

    __u64 text[TEXT_WORDS];
    __u8 header[HEADER_SPAN];
    __u8 thread[THREAD_SPAN];
    __u8 window[WINDOW_SIZE + FRAME_SPAN];

    struct program_run run;

    struct snapshot snapshot;
    union {
        __u8 body[SNAPSHOT_MAX_SIZE - sizeof(struct snapshot)];
        struct { /* until the last frame is copied */
            struct frame_copy frames[SNAPSHOT_MAX_FRAMES];
            __u8 arena[ARENA_SIZE + PAGE_BYTES + PEEK_MOST];
        };
    };
    __u8 slack[PAGE_BYTES + 64]; /* the verifier cannot relate an offset to a size */
};

/* All or nothing. */
WALK_INLINE bool walk_read(struct walk *walk, void *to, __u32 size, __u64 from);
/* A copy of up to PEEK_MOST bytes in the arena, which lasts for this step; NULL when unreadable. */
WALK_INLINE const void *walk_peek(struct walk *walk, __u64 address, __u64 size);
/* Gives the frame its identity, and COPY_IS_SITE, if they are certain without a read. */
WALK_INLINE void walk_recall_code(struct walk *walk, struct frame_copy *copy);
/* The frame's code object has just been read. Sets COPY_IS_SITE. */
WALK_INLINE void walk_note_code(struct walk *walk, struct frame_copy *copy);

#ifdef __bpf__
/* Stops the compiler from checking one register and using another, and from working a pointer out
 * anew at each use. */
#define PIN_VALUE(variable) __asm__ volatile("" : "+r"(variable))
/* The kernel does that, and each branch spared is one that the verifier need not follow. */
#define FAILED_READS_CLEAR true
typedef __u64 loose_u64;
typedef __u32 loose_u32;

WALK_INLINE const volatile struct copy_program *walk_program(const struct walk *walk);
WALK_INLINE struct walk *walk_at(__u32 index);

/* Begins a function of the walk and two words that the verifier checks once, and not at each call.
 * Such a function can take no pointer. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WALK_APART(name, one, other)                                                               \
    WALK_INLINE __u64 name##_body(struct walk *walk, __u64 one, __u64 other);                      \
    __attribute__((noinline)) __u64 name##_apart(__u32 index, __u64 one, __u64 other)              \
    {                                                                                              \
        struct walk *walk = walk_at(index);                                                        \
        return walk ? name##_body(walk, one, other) : 0;                                           \
    }                                                                                              \
    WALK_INLINE __u64 name(struct walk *walk, __u64 one, __u64 other)                              \
    {                                                                                              \
        return name##_apart(walk->index, one, other);                                              \
    }                                                                                              \
    WALK_INLINE __u64 name##_body(struct walk *walk, __u64 one, __u64 other)
#else
#define WALK_APART(name, one, other)                                                               \
    WALK_SHARED __u64 name(struct walk *walk, __u64 one, __u64 other)
/* NOLINTEND(bugprone-macro-parentheses) */
#define PIN_VALUE(variable) (void)(variable)
#define FAILED_READS_CLEAR false
typedef __u64 __attribute__((aligned(1), may_alias)) loose_u64;
typedef __u32 __attribute__((aligned(1), may_alias)) loose_u32;

WALK_INLINE const struct copy_program *walk_program(const struct walk *walk);
#endif

/* As a function's argument, an array of bytes no longer makes clang load one byte at a time. */
WALK_INLINE const void *aligned_field(const __u8 *buffer, __u32 offset)
{
    return buffer + offset;
}

#define WORD_AT(buffer, offset, span)                                                              \
    (*(const loose_u64 *)aligned_field(buffer, (offset) & ((span)-8)))
#define INT_AT(buffer, offset, span)                                                               \
    (*(const loose_u32 *)aligned_field(buffer, (offset) & ((span)-4)))
#define BYTE_AT(buffer, offset, span) ((buffer)[(offset) & ((span)-1)])

#define HEADER_WORD(walk, field) WORD_AT((walk)->header, (walk)->layout.field, HEADER_SPAN)
#define THREAD_WORD(walk, field) WORD_AT((walk)->thread, (walk)->layout.field, THREAD_SPAN)
#define THREAD_INT(walk, field) INT_AT((walk)->thread, (walk)->layout.field, THREAD_SPAN)
#define HAS_FIELD(walk, field) ((walk)->layout.field != FIELD_ABSENT)

/* 0 when unreadable. */
WALK_INLINE __u64 walk_word(struct walk *walk, __u64 address)
{
    __u64 word;
    bool is_read = walk_read(walk, &word, sizeof(word), address);
    return is_read || FAILED_READS_CLEAR ? word : 0;
}

/* The first `size` bytes of a struct of up to three words; zeros when unreadable. */
WALK_INLINE void walk_read_header(struct walk *walk, __u64 address, __u32 size)
{
    if (!walk_read(walk, walk->header, size & (HEADER_SPAN - 1), address))
        __builtin_memset(walk->header, 0, HEADER_SPAN);
}

WALK_INLINE __u64 mix_word(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * GOLDEN_FACTOR;
    return hash ^ hash >> 29;
}

/* 0 when unreadable. */
WALK_APART(walk_peek_field, object, offset)
{
    const loose_u64 *word = walk_peek(walk, object + offset, sizeof(*word));
    return word ? *word : 0;
}

/* Whether a page and more may be copied, and still leave room for all that this step needs. */
WALK_INLINE bool walk_can_peek_ahead(const struct walk *walk)
{
    return walk->peeked + PAGE_BYTES + PEEK_MOST + STEP_PEEKS_MOST <= ARENA_SIZE;
}

WALK_INLINE void walk_empty_arena(struct walk *walk)
{
    walk->peeked = 0;
    walk->round++;
}

WALK_INLINE __u64 image_salt(__u32 pid, __u32 image)
{
    return mix_word(pid, (__u64)image << 32);
}

/* `index` is below SNAPSHOT_MAX_FRAMES. */
WALK_INLINE struct frame_copy *walk_frame_at(struct walk *walk, __u64 index)
{
    struct frame_copy *copy = &walk->frames[index];
    PIN_VALUE(copy);
    return copy;
}

WALK_INLINE void walk_incarnate(struct walk *walk, __u32 incarnation)
{
    walk->snapshot.incarnation = incarnation;
    walk->salt = mix_word(walk->salt, incarnation);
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
    walk_empty_arena(walk);
    walk->first_round = walk->round;
    walk->last_code = walk->run.site_count = 0;
    walk->last_file = walk->last_file_term = 0;
    walk->loan.proven = walk->loan.record_gap = walk->loan.is_likely = 0;
}
