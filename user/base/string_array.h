/* Arrays that own their strings. */
#pragma once

#include "base/array.h"

#define AUTO_STRINGS AUTO(strings_free)

static inline void strings_free(char ***strings)
{
    array_each(string, *strings)
        free(*string);
    array_free(*strings);
}
