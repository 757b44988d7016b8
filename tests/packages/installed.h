/* What the tests of every package share. */
#pragma once

#include "support/recording.h"
#include "support/test.h"

#define STATIC_BINARY BUILD_FOLDER "/pybpf-static"

/* Runs a command that must succeed, and gives its standard output. */
#define SUCCEED(...) output_of(RUN(__VA_ARGS__))
const char *output_of(const struct process *command);

/* The one file in build/dist/ with this version and ending. */
const char *built_package(const char *ending);
/* Asserts that PREFIX/bin/pybpf records a real process with BPF, and has its man page. */
void assert_installed(const char *prefix);
void assert_no_links(const char *prefix);
