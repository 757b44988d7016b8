/* The native and kernel frames of a snapshot, in their places among its Python frames. */
#pragma once

#include "native/merge.h"
#include "snapshot.h"
#include "unwind/options.h"
#include "walk_layout.h"

struct native_frames;

/* Borrows `options`. */
struct native_frames *native_frames_create(const struct unwind_options *options);
void native_frames_destroy(struct native_frames *frames);

/* Ticks do not bring their mappings along, so the loading of libraries must be followed for them.
 * From then on, call native_frames_keep_up a few times a second. */
bool native_frames_follow_loads(struct native_frames *frames, struct error *err);
void native_frames_keep_up(struct native_frames *frames, uint64_t now);
/* NULL unless that is being done. */
struct load_log *native_frames_loads(const struct native_frames *frames);
/* What snapshots must hold: enum copy_flags. */
uint32_t native_frames_copy_flags(const struct native_frames *frames);

/* An array, innermost first, that lasts until the next call. Its Python frames are indexes into the
 * snapshot's, shims included. `code` is the process's, and may be NULL without --native. */
const struct merged_frame *native_frames_merge(struct native_frames *frames, struct code_map *code,
                                               const struct snapshot *snapshot,
                                               const struct walk_layout *layout);
