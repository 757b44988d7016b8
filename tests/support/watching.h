/* Running `pybpf watch` on tests/targets/watch/troubled.py, and reading what it writes. */
#pragma once

#include "support/dump.h"
#include "support/host.h"

#define WATCH_IS_READY "watching for deaths"

/* It obeys worker_do. */
struct process *start_troubled(void);
/* Waits until it is watching, with BPF. */
#define START_WATCH(...) watch_when_ready(START_PYBPF("watch", "--sampler=bpf", __VA_ARGS__))
struct process *watch_when_ready(struct process *watch);

/* An array: the objects of JSON lines. */
json_t *parse_lines(const char *text);
/* Waits for a line that contains `part`, and gives its object. */
json_t *await_line(struct process *watch, const char *part);
/* Sends SIGUSR2, and gives the path of that page. */
const char *demand_page(struct process *watch);
/* What tests/targets/watch/read_page.py makes of a page. */
json_t *page_read(const char *path);
/* 0 when no stack has a frame of that name. */
double page_seconds(json_t *page, const char *name);
