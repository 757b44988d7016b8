/* Files without names, and writes that finish. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Writes all of `data`, through interruptions and short writes. Gives 0 or an errno value. */
int write_fully(int fd, const void *data, size_t size);
/* Writes all of the file `from`, whatever its position, to `to`. Gives 0 or an errno value. */
int copy_content(int from, int to);
/* Whether an empty file can take any data at all. Gives 0 or an errno value. */
int check_room(int fd);
/* Whether `fd` is our terminal, and belongs for now to the shell or to another job. */
bool terminal_is_anothers(int fd);
/* Turns death at `ulimit -f` into EFBIG. */
void survive_file_size_limit(void);

struct hidden_name {
    char text[32];
};

/* A random name that starts with a dot. */
struct hidden_name make_hidden_name(void);
/* A new file on the file system of `folder`. -1 sets errno. */
int open_nameless(int folder, mode_t mode);

/* $TMPDIR, /var/tmp and /tmp. NULL past the last. */
const char *temporary_folder(size_t index);
/* A nameless file in the first of those that has room, else in memory. */
int open_temporary(struct error *err);

/* Bytes that are kept out of memory while any disk has room: a nameless file that moves to the next
 * temporary folder when its own fills, and at last into memory. */
struct spill {
    int fd;       /* to read with pread; a write may change it */
    size_t place; /* as for temporary_folder: past the last for memory */
};

/* Needs spill_deinit even if it fails. */
bool spill_init(struct spill *spill, struct error *err);
void spill_deinit(struct spill *spill);
/* Gives 0 or an errno value. What was written before a failure can still be read. */
int spill_write(struct spill *spill, const void *data, size_t size, off_t offset);
