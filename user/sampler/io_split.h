/* Names the peer or the file in the frame of a wait for I/O. Without the option `recorder->io` is
 * NULL, and these change nothing. */
#pragma once

#include "sampler/io_names.h"
#include "sampler/recorder.h"

struct io_split *io_split_create(void);
void io_split_destroy(struct io_split *io);

/* An enum descriptor_place for each system call. */
const uint8_t *io_split_places(void);

/* By what BPF copied with the snapshot that `seen` is of. */
struct observation io_split_copied(struct recorder *recorder, struct observation seen,
                                   const struct snapshot *snapshot);
/* By what /proc says now. It holds only if the thread is then proved not to have run since the
 * snapshot. `inode` is what BPF saw as the wait began, or NULL. It is provisional when a socket's
 * turn to be looked up has not come. */
struct observation io_split_live(struct recorder *recorder, struct observation seen,
                                 struct process *process, const struct snapshot *snapshot,
                                 const __u64 *inode);
