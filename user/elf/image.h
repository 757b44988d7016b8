/* A private copy of a file, filled in as its parts are asked for.
 *
 * Parsers see only the copy. The file may shrink or be rewritten meanwhile: that cannot raise
 * SIGBUS, nor change bytes that were already checked. The file is held by a mapping, so it takes no
 * descriptor and can still be read once it is deleted and its process is gone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct image {
    uint8_t *bytes; /* zero where nothing was fetched */
    size_t size;
    uint8_t *file;    /* NULL in a blank image */
    uint8_t *fetched; /* a flag for each block */
};

bool image_init_file(struct image *image, int fd, size_t size);
/* With no file behind it: the caller fills `bytes`. */
bool image_init_blank(struct image *image, size_t size);
void image_deinit(struct image *image);

/* The bytes at `offset`, in place; NULL unless all of them can be had. */
void *image_fetch(struct image *image, uint64_t offset, uint64_t size);
/* The string at `offset`; NULL unless it ends before `end`. */
const char *image_string(struct image *image, uint64_t offset, uint64_t end);
/* Copies from the file without keeping the bytes, for one pass over something large. */
bool image_read(struct image *image, uint64_t offset, void *buffer, size_t size);
