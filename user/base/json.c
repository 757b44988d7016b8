/* Timelines have millions of values, hence stdio's unlocked calls and no printf. */
#include "base/json.h"

#include "base/text.h"

static void put_line_break(const struct json *json, int indent)
{
    fprintf(json->out, "\n%*s", 2 * indent, "");
}

static void put_key(const struct json *json, const char *key)
{
    putc_unlocked('"', json->out);
    while (*key)
        putc_unlocked(*key++, json->out);
    putc_unlocked('"', json->out);
    putc_unlocked(':', json->out);
    if (!json->compact)
        putc_unlocked(' ', json->out);
}

static void put_white_space(const struct json *json)
{
    bool has_line = json->depth > 0 && json->depth <= json->line_depth;
    if (has_line && !json->compact)
        put_line_break(json, json->depth);
    else if (json->has_values)
        putc_unlocked(has_line ? '\n' : ' ', json->out);
}

static inline FILE *start_value(struct json *json, const char *key)
{
    if (json->has_values)
        putc_unlocked(',', json->out);
    if (!json->compact || json->depth <= json->line_depth)
        put_white_space(json);
    if (key)
        put_key(json, key);
    json->has_values = true;
    return json->out;
}

FILE *json_value(struct json *json, const char *key)
{
    return start_value(json, key);
}

static void begin(struct json *json, const char *key, bool is_object)
{
    putc_unlocked(is_object ? '{' : '[', start_value(json, key));
    json->objects = json->objects << 1 | is_object;
    json->depth++;
    json->has_values = false;
}

void json_begin_object(struct json *json, const char *key)
{
    begin(json, key, true);
}

void json_resume_object(struct json *json, const char *opening)
{
    begin(json, NULL, true);
    fputs_unlocked(opening + 1, json->out);
    json->has_values = true;
}

void json_begin_array(struct json *json, const char *key)
{
    begin(json, key, false);
}

void json_end(struct json *json)
{
    if (json->has_values && json->depth <= json->line_depth && !json->compact)
        put_line_break(json, json->depth - 1);
    putc_unlocked(json->objects & 1 ? '}' : ']', json->out);
    json->objects >>= 1;
    json->has_values = true;
    if (--json->depth == 0)
        putc_unlocked('\n', json->out);
}

static void put_character(uint32_t character, FILE *out)
{
    bool is_markup = character == '&' || character == '<' || character == '>';
    if (character == '"' || character == '\\')
        fprintf(out, "\\%c", character);
    else if (is_markup || text_is_control(character) || text_is_noncharacter(character))
        fprintf(out, "\\u%04x", character);
    else
        utf8_put(character, out);
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '&' &&
           byte != '<' && byte != '>';
}

void json_put_string(struct json *json, const char *key, const char *text)
{
    if (!text) {
        json_put_null(json, key);
        return;
    }
    FILE *out = start_value(json, key);
    putc_unlocked('"', out);
    for (const char *end = text + strlen(text); text < end;) {
        if (is_plain(*text))
            putc_unlocked(*text++, out);
        else
            put_character(utf8_next(&text, end), out);
    }
    putc_unlocked('"', out);
}

static void put_decimal(uint64_t number, FILE *out)
{
    if (number >= 10)
        put_decimal(number / 10, out);
    putc_unlocked('0' + number % 10, out);
}

void json_put_uint(struct json *json, const char *key, uint64_t number)
{
    put_decimal(number, start_value(json, key));
}

void json_put_uints(struct json *json, const char *key, const uint32_t *numbers, size_t count)
{
    json_begin_array(json, key);
    FILE *out = json->out;
    for (size_t i = 0; i < count; i++) {
        if (i)
            putc_unlocked(',', out);
        put_decimal(numbers[i], out);
    }
    json_end(json);
}

void json_put_nonzero(struct json *json, const char *key, uint64_t number)
{
    json_put_uint_or_null(json, key, number, number);
}

void json_put_uint_or_null(struct json *json, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        json_put_uint(json, key, number);
    else
        json_put_null(json, key);
}

void json_put_bool(struct json *json, const char *key, bool value)
{
    fputs_unlocked(value ? "true" : "false", start_value(json, key));
}

void json_put_null(struct json *json, const char *key)
{
    fputs_unlocked("null", start_value(json, key));
}
