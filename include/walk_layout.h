/* What it takes to find a thread's frames in one CPython process. */
#pragma once

#include "object_layout.h"

/* The offset of a field that this version lacks. */
#define FIELD_ABSENT 0xffff

/* The walker reads each struct in one piece. Its fields must end within these sizes. */
#define THREAD_READ_MAX 384
#define FRAME_READ_MAX 160
#define CODE_READ_MAX 256

enum frame_style {
    FRAMES_ON_HEAP,   /* up to 3.10: PyFrameObject */
    FRAMES_BY_CFRAME, /* 3.11 and 3.12: _PyInterpreterFrame, reached through a _PyCFrame */
    FRAMES_DIRECT,    /* 3.13 and later: reached from the thread state */
};

/* Byte offsets, unless named otherwise. */
struct walk_layout {
    __u16 frame_style;

    /* PyInterpreterState */
    __u16 interp_next;
    __u16 interp_threads;
    __u16 interp_id;             /* only from 3.13, where each numbers its own code objects */
    __u16 interp_code_epoch;     /* 3.13 and later; see walk_roots */
    __u32 interp_gc_collecting;  /* int; 3.9 and later */
    __u32 interp_stopper;        /* free-threaded: stoptheworld.requester */
    __u16 interp_optimizer_word; /* 3.13: in words */

    /* The garbage collector's state, and PyGC_Head */
    __u16 gc_generations; /* 3.7 to 3.14: how far before the flag the youngest lies */
    __u16 gc_generation_size;
    __u16 gc_has_refs; /* 1 up to 3.7, else 0 */
    __u16 gc_frame;    /* 3.15: how far after the flag */

    /* PyThreadState */
    __u16 thread_read_size; /* up to the end of the last field below */
    __u16 thread_next;
    __u16 thread_interp;
    __u16 thread_id;
    __u16 thread_frame;      /* frame or current_frame; absent in 3.11 and 3.12 */
    __u16 thread_cframe;     /* 3.10 to 3.12 */
    __u16 thread_chunk;      /* datastack_chunk */
    __u16 thread_top;        /* datastack_top */
    __u16 thread_base_frame; /* 3.15 */
    __u16 thread_executor;   /* 3.14 and later, with a GIL */
    /* 3.12 and later: 32-bit words, and the bits that say yes. */
    __u16 thread_holds_gil;
    __u16 thread_active;
    __u32 holds_gil_mask;
    __u32 active_mask;

    /* _PyCFrame */
    __u16 cframe_current; /* 3.11 and 3.12 */
    __u16 cframe_previous;

    /* _PyStackChunk */
    __u16 chunk_previous;
    __u16 chunk_size;
    __u16 chunk_data;

    /* PyFrameObject or _PyInterpreterFrame */
    __u16 frame_read_size; /* up to the end of the last field below, frame_locals apart */
    __u16 frame_previous;
    __u16 frame_code;
    __u16 frame_position;   /* f_lasti, an int; or prev_instr or instr_ptr, a pointer */
    __u16 frame_owner;      /* a byte; 3.11 and later */
    __u16 frame_is_entry;   /* a byte; 3.11 */
    __u16 frame_tlbc_index; /* an int; free-threaded 3.14 and later */
    __u16 frame_stack_top;  /* up to 3.9: f_stacktop, NULL while the frame runs */
    __u16 frame_depth;      /* 3.10: f_stackdepth, an int, -1 while the frame runs */
    __u16 frame_locals;     /* localsplus */
    __u16 position_shift;   /* f_lasti << this is in bytes: 1 in 3.10, else 0 */
    __u16 reference_tags;   /* bits to clear in frame_code: 3 from 3.14, else 0 */

    /* PyObject and PyCodeObject */
    __u16 object_type;
    __u16 object_size;    /* ob_size of bytes, and of code from 3.11 */
    __u16 code_read_size; /* up to the end of every field that anything reads of a code object */
    __u16 code_name;
    __u16 code_qualname; /* 3.11 and later */
    __u16 code_filename;
    __u16 code_lines;      /* co_lnotab or co_linetable */
    __u16 code_first_line; /* an int */
    __u16 code_version;    /* 32 bits; 3.12 and later */
    __u16 code_bytecode;   /* co_code_adaptive; 3.11 and later */
    __u16 code_tlbc;       /* free-threaded 3.14 and later */
    __u16 code_executors;  /* 3.13, with a GIL */
    __u16 executor_code;   /* the same, on x86-64: jit_code of _PyExecutorObject */

    /* str (PyStringObject in 2.7) and bytes */
    __u16 text_length;     /* the hash is the next word */
    __u16 text_ascii_data; /* of a compact ASCII string */
    __u16 text_wide_data;  /* of any other compact one */
    __u16 text_kind_shift; /* where the width lies in the state; the bit for ASCII is 4 above */
    __u16 bytes_data;

    /* Only for copy programs. */
    __u16 version; /* 207, 313 */
    __u16 interp_modules;
    __u16 thread_context;      /* 3.7 and later */
    __u16 thread_running_task; /* 3.14 and later */
    struct code_layout code;
    struct object_layout object;
    struct type_layout type;
    struct dict_layout dict;
    struct keys_layout keys;
    struct coroutine_layout coroutine;
} __attribute__((aligned(8))); /* so that BPF copies it by words */
_Static_assert(sizeof(struct walk_layout) == 224, "shared with BPF");

/* Addresses in the process. */
struct walk_roots {
    __u64 interpreters;  /* of the pointer to the first interpreter */
    __u64 gil_holder;    /* up to 3.11: of the pointer to the current thread state; else 0 */
    __u64 gc_collecting; /* up to 3.8, where it can be found: of the collector's flag; else 0 */
    __u64 gc_youngest;   /* up to 3.6: of the pointer to the youngest generation; else 0 */
    __u64 code_type;     /* PyCode_Type; 0 when unknown */
    /* 3.12, where it can be found: of a 32-bit count of the code objects that were made, or freed.
     * While it stands still, none can have taken another's address. */
    __u64 code_epoch;
    __u64 initialized; /* of the int that Py_IsInitialized reads; 0 when unknown */
    __u64 finalizing;  /* of the pointer that Py_IsFinalizing reads; 0 likewise, and in 2.7 */
    __u64 is_embedded; /* not an address: whether interpreters may come and go (embedding.h) */
};
_Static_assert(sizeof(struct walk_roots) == 72, "shared with BPF");
