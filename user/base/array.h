/* Growable arrays, on stb_ds. An array is a plain `T *` that starts as NULL and may move when it
 * grows. */
#pragma once

#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define STBDS_NO_SHORT_NAMES
#define STBDS_REALLOC(context, pointer, size) xrealloc(pointer, size)
#define STBDS_FREE(context, pointer) free(pointer)
#include <stb/stb_ds.h>

#define array_length(array) ((size_t)stbds_arrlenu(array))
#define array_push(array, ...) stbds_arrput(array, (__VA_ARGS__))
#define array_pop(array) stbds_arrpop(array)
#define array_last(array) stbds_arrlast(array)
/* Adds `count` uninitialised elements and gives the first. */
#define array_extend(array, count) stbds_arraddnptr(array, count)
/* New elements are uninitialised. */
#define array_resize(array, length) stbds_arrsetlen(array, length)
#define array_reserve(array, capacity) stbds_arrsetcap(array, capacity)
#define array_clear(array) ((array) ? (void)(stbds_header(array)->length = 0) : (void)0)
#define array_free(array) stbds_arrfree(array)
#define array_sort(array, compare)                                                                 \
    ((array) ? qsort(array, array_length(array), sizeof(*(array)), compare) : (void)0)
/* `item` points at each element in turn. The array must not grow meanwhile. */
#define array_each(item, array) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                   \
    for (__typeof__(*(array)) *item = (array); (item) && (item) < (array) + array_length(array);   \
         (item)++)

#define AUTO_ARRAY AUTO(cleanup_array)

/* array_free for a value, which cannot be set to NULL. */
static inline void array_destroy(void *array)
{
    array_free(array);
}

static inline void cleanup_array(void *pointer)
{
    array_destroy(*(void **)pointer);
}

/* For an array that owns its strings. */
#define AUTO_STRINGS AUTO(strings_free)

static inline void strings_free(char ***strings)
{
    array_each(string, *strings)
        free(*string);
    array_free(*strings);
}
