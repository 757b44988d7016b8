/* Files for tests. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A path in the test's own temporary folder, to which every user may write. */
const char *scratch_path(const char *name);
const char *scratch_folder(void);
/* Writes `text` to scratch_path(name), which it gives. */
const char *scratch_write(const char *name, const char *text);
/* Copies a file to where every user can read and run it, and gives the copy. */
const char *scratch_copy(const char *path);

/* The absolute path of tests/targets/NAME. */
const char *target_path(const char *name);

bool file_exists(const char *path);
/* The content is followed by a NUL. `size` may be NULL. */
char *file_read(const char *path, size_t *size);
void file_write(const char *path, const void *data, size_t size);
/* What xmllint finds in an XML file. */
const char *xpath(const char *path, const char *query);
/* The numbers after `label` in the files that match `pattern`, as an array. */
long *numbers_in(const char *pattern, const char *label);
