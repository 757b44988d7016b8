/* A profile that was read from a file, and what the readers share. */
#pragma once

#include "base/util.h"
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
    uint64_t max_memory;  /* the caller's, as profile_set_max_memory */
    bool wants_only_sums; /* the caller's too: it may then be read as skim_pprof leaves it */
    struct profile *profile;
    uint32_t store_version;       /* 0 unless it is a window of a store */
    uint64_t digest;              /* of the file's content, once decompressed */
    struct provenance provenance; /* lists nothing unless `report` merged it */
    struct lifetime *lifetimes;   /* likewise; array, by stack */
};

void input_deinit(struct input *input);

/* For input_parse (formats/read.h), which has created the profile. */
bool read_pprof(struct input *input, const char *bytes, size_t size, struct error *err);
bool read_folded(struct input *input, const char *text, size_t size, struct error *err);

/* The error for binary data that is no profile. */
bool input_refuse(struct error *err);
/* Adds to a sum of counts or values, unless pprof's signed fields could not hold it. */
bool weight_accumulate(uint64_t *sum, uint64_t more, struct error *err);
