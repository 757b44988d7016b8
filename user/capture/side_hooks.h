/* The hooks that take snapshots beside the tick's (bpf/side_snapshots.h). */
#pragma once

#include <stdbool.h>

struct sampler_bpf;

/* A zeroed struct has none. */
struct side_hooks {
    bool is_pending; /* their program is yet to be had from side_load_finish */
    int *links;      /* array */
};

/* Attaches them and the skeleton's own. They do nothing yet. False sets errno, here and below. */
bool side_hooks_attach(struct side_hooks *hooks, struct sampler_bpf *skeleton);
/* Waits for the kernel to check their program, if that is pending, and puts it to work. */
bool side_hooks_finish(struct side_hooks *hooks, const struct sampler_bpf *skeleton);
/* Before the skeleton is destroyed. */
void side_hooks_deinit(struct side_hooks *hooks);
