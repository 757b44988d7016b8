/* Watching the programs in tests/targets/deaths/ die. */
#pragma once

#include "support/watching.h"

#define START_VICTIM(python, ...) START_TARGET(python, "deaths/victim.py", __VA_ARGS__)
#define WATCH_DEATHS(target, ...) START_WATCH("--json", "-p", (target)->pid_text, ##__VA_ARGS__)
#define POLL_DEATHS(target)                                                                        \
    watch_when_ready(START_PYBPF("watch", "--sampler=poll", "--json", "-p", (target)->pid_text))

/* Waits for the end of `watch --json`, and gives an array of its deaths. */
json_t *deaths_seen(struct process *watch);
/* The same, where there must be exactly one. */
json_t *only_death(struct process *watch);

/* Such as "SIGKILL from 12", "SIGTERM from 12, exit 1", "exit 3" or "SIGKILL, oom". */
const char *death_cause(json_t *death);
/* Such as "*MainThread: <module>;wait", where the star marks the culprit. */
const char *death_thread(json_t *death, size_t index);
size_t death_thread_count(json_t *death);

#define assert_text(actual, ...)                                                                   \
    ({                                                                                             \
        const char *got = (actual), *wanted = textf(__VA_ARGS__);                                  \
        cr_assert(text_equal(got, wanted), "\"%s\" is not \"%s\"", got, wanted);                   \
    })
