/* The user who ran sudo. Launched commands run as them, and files are written with their rights. */
#pragma once

#include "base/output.h"

/* Becomes the caller for good: uid, gid and groups. Does nothing when not under sudo. */
bool caller_become(struct error *err);

/* output_open and output_commit, for a file that the caller is to own. */
struct output *caller_open_output(const char *path, struct error *err);
bool caller_commit_output(struct output *output, struct error *err);
