/* A result file that appears whole or not at all. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

struct output;

struct owner {
    uid_t uid;
    gid_t gid;
};

static inline struct owner owner_self(void)
{
    return (struct owner){geteuid(), getegid()};
}

/* Checks now that `path` can be written and that its disk is not full, and leaves what is there
 * untouched until output_commit. "-" is standard output. Devices and pipes are written in place. A
 * new file gets `mode` less the umask; a replaced one keeps its permissions. A link or pipe that
 * another user put there is refused. */
struct output *output_open(const char *path, mode_t mode, struct error *err);
/* For a name that pybpf chose. It replaces nothing: if the name is taken at the time of
 * output_commit, it gets a number, as in "profile-2.pb.gz". */
struct output *output_open_new(const char *path, mode_t mode, struct error *err);
/* As the user knows it. After output_commit, it has the name that was really used. */
const char *output_path(const struct output *output);
/* Has a descriptor (fileno) only when it is a terminal. */
FILE *output_stream(struct output *output);
/* Whether `output` is standard output, a device or a pipe. */
bool output_is_stream(const struct output *output);
/* Whether what is written to `fd` would be mixed with the result, or be replaced by it. Never so
 * for a terminal or /dev/null, where nothing is kept. */
bool output_collides_with(const struct output *output, int fd);
/* The user whose rights it was opened with, and must be committed with. */
uid_t output_opener(const struct output *output);
/* Chooses the owner of a file that does not exist yet. */
void output_give_new_file(struct output *output, struct owner owner);
/* Call it before writing. Only `owner` will be able to read the file, or else nothing is written
 * and output_commit fails. */
void output_keep_private(struct output *output, struct owner owner);

/* Says whether the content of a file, which is not empty, may be lost. */
typedef bool output_guard(int fd);
/* Asks `guard` about the file that is there now, and again in output_commit. */
bool output_set_guard(struct output *output, output_guard *guard);

/* Reports any failed write, and otherwise puts the file in place. */
bool output_commit(struct output *output, struct error *err);
/* Discards what was not committed. */
void output_destroy(struct output *output);
DEFINE_CLEANUP(struct output, output_destroy)
