/* Writes JSON to a stream as it goes, so a document can be larger than memory. What it writes is
 * also safe inside an HTML or XML script element, and in CDATA.
 *
 * `key` is a name of ours, which is not escaped; in an array and at the top it is NULL. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define JSON_EVERY_DEPTH INT_MAX

struct json {
    FILE *out;
    int line_depth; /* values nested this deep, or less, each have a line */
    bool compact;   /* no spaces, and lines break only after commas */

    int depth;
    uint64_t objects; /* a bit for each open bracket, the innermost lowest: set for a brace */
    bool has_values;  /* in the innermost bracket */
};

void json_begin_object(struct json *json, const char *key);
void json_begin_array(struct json *json, const char *key);
/* Begins an object with `opening`, which another writer began and left open after some members.
 * This saves spelling members that many objects share. */
void json_resume_object(struct json *json, const char *opening);
/* Closes the innermost object or array. A newline follows the outermost. */
void json_end(struct json *json);

/* NULL gives null. */
void json_put_string(struct json *json, const char *key, const char *text);
void json_put_uint(struct json *json, const char *key, uint64_t number);
/* A whole array, with no white space. */
void json_put_uints(struct json *json, const char *key, const uint32_t *numbers, size_t count);
/* For ids and lines, where 0 means that there is none and gives null. */
void json_put_nonzero(struct json *json, const char *key, uint64_t number);
void json_put_uint_or_null(struct json *json, const char *key, bool is_known, uint64_t number);
void json_put_bool(struct json *json, const char *key, bool value);
void json_put_null(struct json *json, const char *key);
/* Starts a value that the caller writes to the stream, such as a number in a format of its own. */
FILE *json_value(struct json *json, const char *key);
