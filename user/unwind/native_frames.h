/* The native and kernel frames of a snapshot, in their places among its Python frames. */
#pragma once

#include "native/merge.h"
#include "profile/profile.h"
#include "sampler/options.h"
#include "snapshot.h"
#include "walk_layout.h"

struct short_paths;
struct native_frames;

/* Borrows `options`. */
struct native_frames *native_frames_create(const struct sampler_options *options);
void native_frames_destroy(struct native_frames *frames);
DEFINE_CLEANUP(struct native_frames, native_frames_destroy)

/* The part of a snapshot's chain that proved sound. Shims stay in it. */
struct python_chain {
    const struct frame_copy *frames;
    size_t count;
    const struct walk_layout *layout;
};

/* An array, innermost first, that lasts until the next call. Its Python frames are indexes into the
 * chain, shims included. `code` is the process's, and may be NULL without --native. */
const struct merged_frame *native_frames_merge(struct native_frames *frames, struct code_map *code,
                                               const struct snapshot *snapshot,
                                               const struct python_chain *chain);

/* Says where native_frames_intern is to put frames, from now on. */
void native_frames_use_profile(struct native_frames *frames, struct profile *profile,
                               struct short_paths *paths);
/* For any merged frame but a Python one. */
frame_id native_frames_intern(struct native_frames *frames, const struct merged_frame *frame,
                              pid_t pid);
