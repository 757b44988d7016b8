/* A result file that appears whole or not at all. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

struct output;

/* Checks now that `path` can be written, and leaves what is there untouched until output_commit.
 * "-" is standard output. Devices and pipes are written in place. A new file gets `mode` less the
 * umask; a replaced one keeps its permissions. A link or pipe that another user put there is
 * refused. */
struct output *output_open(const char *path, mode_t mode, struct error *err);
/* Has a descriptor (fileno) only when it is a terminal. */
FILE *output_stream(struct output *output);
/* Whether `output` is standard output, a device or a pipe. */
bool output_is_stream(const struct output *output);
/* The user whose rights it was opened with, and must be committed with. */
uid_t output_opener(const struct output *output);
/* Chooses the owner of a file that does not exist yet. */
void output_give_new_file(struct output *output, uid_t uid, gid_t gid);
/* Reports any failed write, and otherwise puts the file in place. */
bool output_commit(struct output *output, struct error *err);
/* Discards what was not committed. */
void output_destroy(struct output *output);
DEFINE_CLEANUP(struct output, output_destroy)
