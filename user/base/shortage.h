/* Running short of memory or descriptors. A file that could not be opened for want of them must not
 * pass for one that is not there, so a shortage is kept off where possible, and else ends pybpf. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Left free by whatever holds descriptors for long, for the files that are open for a moment. */
#define DESCRIPTOR_RESERVE 16

/* `end` reports the error without allocating and ends the process, from any thread. Until one is
 * set, a shortage aborts. */
void shortage_set_ending(void (*end)(const struct error *err));
/* Runs before that, to give the terminal back. May be NULL. */
void shortage_set_cleanup(void (*cleanup)(void));
_Noreturn void shortage_end(const struct error *err);
_Noreturn void out_of_memory(void);
/* For a call that failed with errno: ends pybpf if it has run short. That is put to the test, as a
 * target's file system can give any error. Keeps errno. */
void shortage_check(void);

/* Whether that much more could be mapped now. */
bool memory_has_room(size_t size);
/* By `ulimit -v` or `ulimit -d`. */
bool memory_is_limited(void);
/* Grows this thread's stack ahead of need: at `ulimit -v`, growing it would be a SIGSEGV. */
void memory_claim_stack(void);

/* Up to the hard limit. Call it before any thread is started. */
void descriptors_raise_limit(void);
/* In a child that is about to run the user's command. */
void descriptors_restore_limit(void);
/* Whether `count` more can be held without touching the reserve. */
bool descriptors_have_room(size_t count, struct error *err);
/* The same for one that was just opened, without a system call. */
bool descriptor_may_be_kept(int fd);
