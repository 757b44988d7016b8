/* Reads pprof and folded files, gzipped or not, telling them apart by their content. */
#pragma once

#include "formats/input.h"

/* These fill an `input` that is otherwise zeroed. Errors do not name the file. */
bool input_read(struct input *input, int fd, struct error *err);
bool input_parse(struct input *input, const char *bytes, size_t size, struct error *err);

/* Whether a regular file is in a format that pybpf or py-spy writes. In doubt, it is not. */
bool file_is_profile(int fd);
