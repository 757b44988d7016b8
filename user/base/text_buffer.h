/* Builds a string with stdio. Like other allocation, it aborts when memory runs out. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

/* Must not move while it is open. */
struct text_buffer {
    FILE *stream;
    char *text;
    size_t size; /* valid after text_buffer_close */
};

static inline FILE *text_buffer_open(struct text_buffer *buffer)
{
    buffer->stream = open_memstream(&buffer->text, &buffer->size);
    if (!buffer->stream)
        abort();
    return buffer->stream;
}

/* Gives what was written, NUL-terminated, for the caller to free. */
static inline char *text_buffer_close(struct text_buffer *buffer)
{
    if (ferror(buffer->stream) || fclose(buffer->stream))
        abort();
    return buffer->text;
}
