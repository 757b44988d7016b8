/* Stores with known content, for the tests of what reads them. */
#pragma once

#include "profile/profile.h"

/* 2026-03-14T15:00:00Z */
#define SOME_HOUR (UINT64_C(1773500400) * SECOND)
#define MINUTE (60 * SECOND)

struct made_window {
    uint64_t start;
    const char *folded;
    const char *const *labels; /* ARGS("KEY=VALUE"), for every sample */
    uint32_t rate;             /* 0 stands for 100 */
    enum profile_mode mode;
    struct profile_extent extent;
    uint64_t length; /* 0 stands for a minute */
    uint64_t overrun;
};

/* Adds a window, with 3 torn samples, to the store at `path`. */
#define ADD_WINDOW(path, ...) add_window(path, &(struct made_window){.start = __VA_ARGS__})
void add_window(const char *path, const struct made_window *window);
/* The same in steps, for frames that folded text cannot spell. Each frame is one sample. */
struct profile *window_create(uint64_t start);
void window_add_frame(struct profile *window, const struct frame *frame, const char *const *labels);
void window_store(const char *path, const struct profile *window);

/* The paths of a store's windows, oldest first, followed by NULL. */
const char **window_paths(const char *store);
size_t window_count(const char *store);
/* What `pybpf report -f raw` prints for these arguments, which must succeed. */
#define REPORT(...) report_raw(RUN_PYBPF("report", "-f", "raw", __VA_ARGS__))
struct process;
const char *report_raw(const struct process *pybpf);
/* What `go tool pprof -raw` makes of a file. */
const char *pprof_raw(const char *path);

#define assert_text(actual, expected)                                                              \
    ({                                                                                             \
        const char *got = (actual), *wanted = (expected);                                          \
        cr_assert(text_equal(got, wanted), "got:\n%.4000s\nwanted:\n%.4000s", got, wanted);        \
    })
