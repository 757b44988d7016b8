/* Which Python code is the user's own. Tables, `top` and the viewer all ask here.
 *
 * It is what lies outside the standard library and the folders of installed packages, but for the
 * scripts that only launch those. Where a profile has next to no such code, the application must be
 * installed too, and where it has only short paths, nothing says what is installed. In both cases
 * all is the user's that is not a known library. */
#pragma once

#include "profile/profile.h"

enum file_home {
    HOME_UNSEEN,
    HOME_STANDARD,
    HOME_LIBRARY,   /* a known one */
    HOME_INSTALLED, /* under a name that is not known */
    HOME_OUTSIDE,
    HOME_NONE, /* generated code, or not Python */
};

/* What a path alone says. */
enum file_home path_home(const char *path);

/* Starts zeroed, but for `named`. */
struct own_code {
    /* An array or NULL, borrowed: the packages, modules and folders that the user calls their own.
     * They take the place of the rules above. */
    const char **named;
    struct code_file *files; /* array, by the id of a path */
    uint32_t frames_seen, stacks_seen;
    uint64_t stacks_outside, stacks_installed; /* that speak for an application there */
    bool is_installed;
};

/* Leaves it ready for another profile. */
void own_code_deinit(struct own_code *own);
/* Takes in what the profile has gained since the last call. */
void own_code_update(struct own_code *own, const struct profile *profile);

/* These take frames that the last update has seen. */
bool own_code_has(const struct own_code *own, const struct profile *profile,
                  const struct frame *frame);
/* Whether it is Python code of the standard library. */
bool own_code_is_standard(const struct own_code *own, const struct frame *frame);

bool frame_is_import(const struct profile *profile, const struct frame *frame);
/* A new string: the top-level package or module of a Python frame, or the binary of a native one.
 * That of an import is importlib. Empty for other frames that have only a name. */
char *frame_library(const struct profile *profile, const struct frame *frame);
