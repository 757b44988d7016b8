/* Profiles made by hand, so that a format's output can be known exactly. */
#pragma once

#include "run/formats.h"

#define MADE_RATE 100
#define MADE_START (1000 * SECOND)
#define MADE_PID 10

/* Text that has broken some profiler's output. */
#define HOSTILE_NAME "a;b <i>&\"q'\\ ]]></script>\n\x1b[31m \xef\xbf\xbf 名🐍"

/* A CPU profile of the bpf sampler, with a timeline. It lasts until the test ends. */
struct profile *made_profile(void);
/* `names` is like "main:3 work:7 n/memcpy k/schedule [gc] [lock]": a Python function of
 * /srv/app.py and its line, a native function of libc, a kernel function, or a named frame. */
stack_id made_stack(struct profile *profile, const char *names);
/* A thread of MADE_PID. */
origin_id made_thread(struct profile *profile, uint32_t tid, const char *name);
/* Adds `ticks` ticks as one sample, `at` ticks after the start. */
void made_add(struct profile *profile, stack_id stack, origin_id origin, enum thread_state state,
              uint64_t at, uint64_t ticks);
/* One sample in which the title, and every name of the thread and its frame, is HOSTILE_NAME. */
struct profile *made_hostile_profile(void);

/* Writes the profile to a scratch file, and gives its path. */
const char *made_file(const struct profile *profile, const char *format);
/* The content of that file. */
char *made_text(const struct profile *profile, const char *format);
