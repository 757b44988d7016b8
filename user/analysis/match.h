/* Finds the same functions in two profiles, though lines moved and the code was deployed to another
 * folder. */
#pragma once

#include "analysis/variants.h"
#include "profile/profile.h"

struct match_input {
    const struct profile *profiles[SIDES];
    const struct lifetime *lifetimes[SIDES]; /* by stack */
    bool continuous;                         /* see variants_join */
    bool
        is_grouped; /* by --group-by. Else frames of labels came with a file, maybe with only one */
};

/* Fills `matched` with new profiles in which one function has one frame and one label. Only those
 * that have a namesake in their file have a line, their first. The frames that name a process or a
 * thread, whose ids differ from run to run, are left out. */
void match_functions(const struct match_input *input, struct profile *matched[SIDES]);

/* A new string: `path` without the parts of its folders that name a release. */
char *path_without_releases(const char *path);
