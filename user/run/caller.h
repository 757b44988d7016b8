/* The user who ran sudo. Launched commands run as them, and files are written with their rights. */
#pragma once

#include "base/output.h"

/* A new string: the name in /etc/passwd, or else the number. */
char *user_name(uid_t uid);

/* The caller, or we ourselves when not under sudo. */
struct owner caller_owner(void);
/* An array; NULL when not under sudo. */
gid_t *caller_groups(void);
/* Becomes the caller for good: uid, gid and groups. Does nothing when not under sudo. */
bool caller_become(struct error *err);

/* output_open, for a file that the caller is to own. */
struct output *caller_open_output(const char *path, struct error *err);
/* The same for output_open_new. */
struct output *caller_open_new(const char *path, struct error *err);
/* Makes a folder and its parents, unless they are there: for the caller alone where they may. */
bool caller_make_folder(const char *path, struct error *err);
/* output_commit, with the rights that opened it. */
bool caller_commit_output(struct output *output, struct error *err);
