/* Reads pprof and folded files, gzipped or not, telling them apart by their content. */
#pragma once

#include "base/util.h"
#include "profile/lifetime.h"
#include "profile/profile.h"

/* Input past a limit is refused. */
#define READ_MAX_SIZE (256 * MIB) /* after decompression */
#define READ_MAX_DEPTH 65536
#define READ_MAX_LABELS 256 /* of one sample */

/* The key of the comment that marks a window of a store. */
#define PPROF_STORE_VERSION "store_version"

/* A profile, and what its file said or left unsaid. Samples of a file that gives only counts have
 * no values. */
struct input {
    uint64_t max_memory; /* the caller's, as profile_set_max_memory */
    struct profile *profile;
    uint32_t store_version;       /* 0 unless it is a window of a store */
    uint64_t digest;              /* of the file's content, once decompressed */
    struct provenance provenance; /* lists nothing unless `report` merged it */
    struct lifetime *lifetimes;   /* likewise; array, by stack */
};

/* These fill an `input` that is otherwise zeroed. Errors do not name the file. */
bool input_read(struct input *input, int fd, struct error *err);
bool input_parse(struct input *input, const char *bytes, size_t size, struct error *err);
void input_deinit(struct input *input);

/* For input_parse, which has created the profile. */
bool read_pprof(struct input *input, const char *bytes, size_t size, struct error *err);
bool read_folded(struct input *input, const char *text, size_t size, struct error *err);

/* The inverse of frame_kind_name. Leaves `kind` alone for an unknown name. */
bool frame_kind_named(const char *name, uint32_t *kind);
/* Adds to a sum of counts or values, unless pprof's signed fields could not hold it. */
bool weight_accumulate(uint64_t *sum, uint64_t more, struct error *err);
