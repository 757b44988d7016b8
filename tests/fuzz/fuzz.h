/* A harness hands one input to parsers, and aborts if what they give back breaks their contract.
 * libFuzzer calls them under `make fuzz`, and tests/unit/fuzz_cases.c on the cases that are kept.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* `data` is aligned as malloc would align it. */
typedef void harness_function(const uint8_t *data, size_t size);

harness_function fuzz_code, fuzz_core, fuzz_elf, fuzz_fleet, fuzz_frames, fuzz_greenlets, fuzz_heap,
    fuzz_otlp, fuzz_procfs, fuzz_profile, fuzz_snapshots, fuzz_tasks, fuzz_text, fuzz_unwind,
    fuzz_values;

struct harness {
    const char *name;
    harness_function *run;
    bool has_offsets; /* its inputs point into themselves, so bytes must keep their places */
};

/* NULL when there is none. */
const struct harness *harness_named(const char *name);

#define expect(condition)                                                                          \
    ((condition) ? (void)0 : expectation_failed(#condition, __FILE__, __LINE__))
_Noreturn void expectation_failed(const char *condition, const char *file, int line);
/* That it is UTF-8, as all text inside pybpf is. NULL passes. */
void expect_clean(const char *text);
/* That a terminal would only show it. */
void expect_printable(const char *text, size_t size);
void expect_json(const char *text, size_t size);
/* That a refusal says why. */
void expect_cause(const struct error *err);

/* A new string, which ends at the input's first NUL. */
char *input_as_string(const uint8_t *data, size_t size);
