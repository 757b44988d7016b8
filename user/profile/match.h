/* Finds the same functions in two profiles, though lines moved and the code was deployed to another
 * folder. */
#pragma once

#include "profile/profile.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

/* Fills `matched` with new profiles in which one function has one spelling, and no line. The frames
 * that name a process or a thread, whose ids differ from run to run, are left out. */
void match_functions(struct profile *const profiles[SIDES], struct profile *matched[SIDES]);
/* A new string: `path` without the parts of its folders that name a release. */
char *path_without_releases(const char *path);
