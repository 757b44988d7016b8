/* Turns the frames of a snapshot into the frames of a profile. */
#pragma once

#include "sampler/options.h"
#include "targets/process.h"

struct namer;

/* Borrows both. */
struct namer *namer_create(const struct sampler_options *options, struct binary_cache *binaries);
void namer_destroy(struct namer *namer);

void namer_use_profile(struct namer *namer, struct profile *profile);
/* Appends the snapshot's frames to the array `*frames`, outermost first. */
enum outcome namer_append(struct namer *namer, struct process *process,
                          const struct snapshot *snapshot, frame_id **frames);
/* Keeps its memory bounded. True when it has forgotten code objects that it knew. */
bool namer_trim(struct namer *namer, uint64_t now);
