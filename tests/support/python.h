/* The interpreters that tests run on. */
#pragma once

#include <criterion/criterion.h>
#include <stdbool.h>

#include "support/process.h"

struct python {
    const char *name; /* "3.13t", "debian" or "debian-dbg" */
    const char *path;
    int version; /* 207, 313 */
    bool free_threaded;
};

/* $PYBPF_PYTHONS, or where scripts/install-pythons puts them: NAME/bin/python is an interpreter. */
const char *pythons_folder(void);
/* An interpreter, or one of scripts/install-environments. Looks in pythons_folder(), then on PATH.
 * Calls missing() when it is in neither. */
const struct python *python_require(const char *name);
/* For tests that do not depend on the version: Debian's python3, or $PYBPF_DEFAULT_PYTHON. */
const struct python *python_default(void);

/* Runs tests/targets/SCRIPT with arguments, and waits until it prints the line "ready". */
#define START_TARGET(python, ...) python_start_target(python, ARGS(__VA_ARGS__), NULL)
struct process *python_start_target(const struct python *python, const char *const script_argv[],
                                    const struct process_options *options);
/* Turns on the compiler of JIT_PYTHONS. */
extern const struct process_options with_jit;

/* Each defines one test per interpreter, named like `suite/name_3_13t`. The body that follows sees
 * `const struct python *python`. */

/* For the truth of stacks, frames and lines, and for the only check of a field of the layouts. */
#define TestEachPython(suite, name) TEST_ON(EACH_PYTHON, suite, name)
/* For the walker's rarer paths: one interpreter for each design of frames. */
#define TestFrameDesigns(suite, name) TEST_ON(FRAME_DESIGNS, suite, name)
/* For the rest. 2.7 has neither _PyRuntime nor native thread ids, Debian's 3.11 has both, and 3.14t
 * publishes its offsets and has no GIL. */
#define TestKeyPythons(suite, name) TEST_ON(KEY_PYTHONS, suite, name)

/* clang-format off */
#define EACH_PYTHON(X, ...)                                                                        \
    X(2_7, __VA_ARGS__)                                                                            \
    X(3_6, __VA_ARGS__) X(3_7, __VA_ARGS__) X(3_8, __VA_ARGS__) X(3_9, __VA_ARGS__)                \
    X(3_10, __VA_ARGS__) X(3_11, __VA_ARGS__) X(3_12, __VA_ARGS__) X(3_13, __VA_ARGS__)            \
    X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__) X(3_13t, __VA_ARGS__) X(3_14t, __VA_ARGS__)          \
    X(debian, __VA_ARGS__) X(debian_dbg, __VA_ARGS__)
#define FRAME_DESIGNS(X, ...)                                                                      \
    X(2_7, __VA_ARGS__) X(3_9, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_12, __VA_ARGS__)            \
    X(3_14t, __VA_ARGS__) X(3_15, __VA_ARGS__)
#define KEY_PYTHONS(X, ...) X(2_7, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_14t, __VA_ARGS__)
/* The GIL is found by its symbol, in _PyRuntime, or in each interpreter. */
#define GIL_PYTHONS(X, ...) X(2_7, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_15, __VA_ARGS__)
#define JIT_PYTHONS(X, ...) X(3_13, __VA_ARGS__) X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__)

#define TEST_ON(pythons, suite, name)                                                              \
    static void suite##_##name(const struct python *python);                                       \
    pythons(TEST_ON_ONE, suite, name)                                                              \
    static void suite##_##name(const struct python *python)
#define TEST_ON_ONE(tag, suite, name)                                                              \
    Test(suite, name##_##tag) { suite##_##name(python_require_tag(#tag)); }
/* clang-format on */

/* A tag is a name spelled as a C identifier. */
const struct python *python_require_tag(const char *tag);
