/* Labels of the applications in tests/targets/frameworks/, against the cases that those print. */
#pragma once

#include "support/recording.h"

/* Starts tests/targets/frameworks/NAME_app.py. `option` may be NULL. */
struct process *app_start(const struct python *python, const char *name, const char *option);
/* Starts to ask for each of `urls`, `rounds` times. */
struct process *app_ask(const struct process *app, int rounds, const char *urls);
/* Records it and its children while it serves them. NULL means the URLs of its cases. */
struct recording *app_record(struct process *app, int rounds, const char *urls,
                             const char *const flags[]);

/* The samples whose text has each of these parts, and none of those that start with '!'. */
#define SAMPLES_WITH(recording, ...) samples_with(recording, ARGS(__VA_ARGS__))
long samples_with(const struct recording *recording, const char *const parts[]);

/* Each records at 10 kHz, and asserts that no label is wrong and at most 3% are absent. */
void check_web_app(const struct python *python, const char *name, const char *option);
void check_celery(const struct python *python, const char *pool);
/* `workers` is for xdist's -n. */
void check_pytest(const struct python *python, const char *workers);

/* Asserts that a thread that waits for work has nothing left of its last request. */
void check_idle_workers(const struct python *python);
