/* Finds the same source file under the paths that different releases gave it. */
#pragma once

#include "analysis/variants.h"
#include "base/interner.h"

/* A zeroed struct has no files. Their ids are dense. */
struct file_matcher {
    struct interner paths, families;
    struct variant *variants; /* array, by file */
    uint32_t *matches;        /* array, by file: the newest one that is the same */
};

/* Gives the file's id. */
uint32_t file_matcher_add(struct file_matcher *matcher, const char *path, enum side side,
                          struct lifetime seen);
/* Fills in `matches`. See variants_join. */
void file_matcher_finish(struct file_matcher *matcher, bool continuous);
void file_matcher_deinit(struct file_matcher *matcher);

/* A new string: `path` without the parts of its folders that name a release. */
char *path_without_releases(const char *path);
