/* An input that stands for an interpreter: this header, then the pieces of its memory as copied
 * ranges (snapshot.h), or else a whole snapshot. seeds/capture.c makes them from real ones. */
#pragma once

#include "base/cursor.h"
#include "cpython/runtime.h"
#include "proc/memory.h"

struct capture_header {
    uint8_t major, minor, free_threaded, debug;
    uint8_t wide_unicode;
    uint8_t endless; /* if odd, every address is readable, as in a large heap */
    uint8_t options; /* each harness's own */
    uint8_t size;    /* of this header, for seeds/generate.py */
    struct walk_roots roots;
    uint64_t address;
    uint64_t gil_statics[4];
};

struct piece;

struct capture {
    struct capture_header header;
    struct py_runtime runtime;
    struct cursor rest; /* what follows the header */
    struct memory memory;
    struct piece *pieces; /* array, by address */
};

/* Takes a zeroed struct. False when the input is too short, or names no known version. */
bool capture_open(struct capture *capture, const uint8_t *data, size_t size);
/* Takes `rest` as ranges. */
struct memory *capture_memory(struct capture *capture);
void capture_close(struct capture *capture);

/* pybpf takes them from the file, whose bytes these start as. */
void adopt_published_offsets(struct py_runtime *runtime, struct memory *memory);

/* What the harnesses of these names read. A seed is what they read of a real interpreter. */
void explore_frames(struct py_runtime *runtime, struct memory *memory);
void explore_tasks(struct py_runtime *runtime, struct memory *memory);
void explore_values(struct py_runtime *runtime, struct memory *memory);
void explore_greenlets(struct py_runtime *runtime, struct memory *memory);
