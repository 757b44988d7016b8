/* Resources that are released when their variable leaves scope. Initialise such a variable where it
 * is declared; TAKE and take_fd hand the resource to a new owner. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(cleanup_free)
#define AUTO_CLOSE AUTO(cleanup_close)
#define AUTO_FCLOSE AUTO(cleanup_fclose)
#define AUTO_CLOSEDIR AUTO(cleanup_closedir)

/* Lets `AUTO(thing_destroyp) struct thing *t` call `thing_destroy`, which must accept NULL. */
#define DEFINE_CLEANUP(type, destroy)                                                              \
    static inline void destroy##p(type **pointer) /* NOLINT(bugprone-macro-parentheses) */         \
    {                                                                                              \
        destroy(*pointer);                                                                         \
    }

#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken = (pointer);                                                     \
        (pointer) = NULL;                                                                          \
        taken;                                                                                     \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

/* Keeps errno, which the caller may be about to report. */
static inline void cleanup_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}

static inline void cleanup_fclose(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline void cleanup_closedir(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}
