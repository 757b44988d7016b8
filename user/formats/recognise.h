/* Tells a profile from a user's own data, by content. */
#pragma once

#include <stdbool.h>

/* Whether a regular file is in a format that pybpf or py-spy writes. In doubt, it is not. */
bool file_is_profile(int fd);
