/* The store: a directory with one gzipped pprof file for each window. docs/store.md is its layout,
 * which is a promise. */
#pragma once

#include "formats/read.h"

#define STORE_VERSION 1
#define RECORD_LOCK ".pybpf-lock"
#define PARTIAL_WINDOW ".pybpf-partial"
#define WINDOW_NAME_SIZE sizeof("pybpf-20260314T153000.000Z-0123456789abcdef.pb.gz")

struct window_file {
    char name[WINDOW_NAME_SIZE];
    uint64_t start; /* in nanoseconds since 1970, to the millisecond */
    uint64_t id;    /* random, so it names the window across hosts */
};

/* False unless `name` is one that window_pack could have given. */
bool window_from_name(const char *name, struct window_file *window);

/* Its name tells, so that incidents are found without reading every window. One in 256 of those
 * that earlier releases wrote says so too, and has none. */
bool window_may_have_incidents(const struct window_file *window);

struct packed_window {
    struct window_file window;
    uint64_t duration;
    char *bytes; /* the caller frees them */
    size_t size;
};

/* Makes a window of `profile`, without anything that quotes a command line. */
struct packed_window window_pack(const struct profile *profile);

struct store {
    const char *path; /* borrowed */
    int directory;
    int lock;
};

#define STORE_CLOSED ((struct store){.directory = -1, .lock = -1})

bool store_open(struct store *store, const char *path, struct error *err);
/* Opens it, after creating the directory where there is none. */
bool store_create(struct store *store, const char *path, struct error *err);
/* Holds the lock file `name` until store_close; fails with EWOULDBLOCK while another does. */
bool store_lock(struct store *store, const char *name, struct error *err);
void store_close(struct store *store);

/* Fills an array, oldest first. */
bool store_list(const struct store *store, struct window_file **windows, struct error *err);

/* Which windows are wanted. The others cost less than it would to parse their names. A zeroed
 * struct takes all. */
struct window_bounds {
    uint64_t since, until; /* only to the millisecond, and inclusive; 0 sets no bound */
    bool only_with_incidents;
};

/* All that is in a folder. It starts zeroed, but for the bounds. */
struct folder_listing {
    struct window_bounds bounds;
    struct window_file *windows; /* array, oldest first */
    bool has_windows;            /* within the bounds or not */
    char **others;               /* array, in order, without hidden names */
};

bool store_list_all(const struct store *store, struct folder_listing *listing, struct error *err);
void listing_deinit(struct folder_listing *listing);

/* Errors do not name the file. */
bool window_read(const struct store *store, const struct window_file *window, struct input *input,
                 struct error *err);
/* Opens a private regular file in the store, through no link. Gives -1 and sets errno. */
int store_open_file(const struct store *store, const char *name, int flags);
/* Makes `name` hold `data`, whole or not at all, by way of the file `partial`. */
bool store_replace_file(const struct store *store, const char *name, const char *partial,
                        const void *data, size_t size, struct error *err);

/* For the one run that is recording (writer.h). */
bool store_add(const struct store *store, const struct packed_window *packed, struct error *err);

/* Fails with "cannot ACTION the store", and a remedy that suits the errno value `code`. */
bool store_refuse(const struct store *store, const char *action, int code, struct error *err);

/* Locks one byte of a file until its descriptor closes. False sets errno. */
bool lock_byte(int fd, off_t offset);
/* Whether another descriptor has done so. */
bool byte_is_locked(int fd, off_t offset);
