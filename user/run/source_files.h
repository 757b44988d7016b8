/* Reads the source files that a profile names, for the viewer. Anyone can put any path in a frame,
 * so only Python source is kept, and only what the one who named it could have read. A
 * text that is not the one that ran is withdrawn, and one that is in doubt or missing gets a note.
 */
#pragma once

#include "base/interner.h"
#include "base/map.h"
#include "base/output.h"
#include "web/viewer.h"

/* A zeroed struct is empty. */
struct source_files {
    struct source_text *texts;   /* array */
    struct source_state *states; /* array, in step */
    struct map by_path;          /* a path's hash -> its index in those */
    struct map uses; /* by path, and program or pid: the stamp of the file that was judged, or 0 */
    struct map missed;     /* by path: since when it may have samples that were not judged */
    uint64_t *weights;     /* array: of each total, when it was last seen */
    struct interner tried; /* paths */
    size_t bytes;
    size_t unread_bytes;  /* of the paths and notes of files that were never read */
    bool is_of_this_host; /* set by the caller, of a stored profile that has lost its labels */
    bool has_private;     /* a text that not every user could read */
    gid_t *caller_groups; /* caller_groups(), to keep only what the caller can read; or NULL */
    size_t withheld;      /* files that were left out for that reason */
};

void source_files_deinit(struct source_files *files);

/* Makes `output`, which is yet to be written, as private as the texts, and says which were left
 * out. */
void source_files_protect(const struct source_files *files, struct output *output);

/* Reads each new file inside the root, and with the rights, of the process that was sampled in it.
 * That must still be running, so call this soon after sampling. A file that has gained samples is
 * checked again. `first` is 0 for a new profile, and else what the last call gave. */
size_t source_files_read_live(struct source_files *files, const struct profile *profile,
                              size_t first);
/* Reads the files of a stored profile with our own rights, and so refuses when we are privileged.
 */
bool source_files_read_stored(struct source_files *files, const struct profile *profile,
                              struct error *err);
bool source_files_may_read_stored(void);
/* Reads them if it may, and gives what the viewer shows of the profile, but for its windows. */
struct viewer_data source_files_view_stored(struct source_files *files,
                                            const struct profile *profile);
