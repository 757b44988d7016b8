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

/* An array, innermost first, that lasts until the next call. Its Python frames are indexes into the
 * snapshot's, shims included. `code` is the process's, and may be NULL without --native. */
const struct merged_frame *native_frames_merge(struct native_frames *frames, struct code_map *code,
                                               const struct snapshot *snapshot,
                                               const struct walk_layout *layout);
