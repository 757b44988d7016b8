#include "unwind/task_names.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define HEX_DIGITS DIGITS "abcdefABCDEF"
/* A word of this length that has a digit is an id, whatever its alphabet. */
#define ID_LENGTH_LEAST 16
#define UUID_LENGTH 36

struct task_name task_name_cut(const char *name)
{
    size_t size = strnlen(name, TASK_NAME_MOST);
    while (size && (name[size] & 0xc0) == 0x80)
        size--;
    struct task_name cut;
    snprintf(cut.text, sizeof(cut.text), "%.*s%s", (int)size, name, name[size] ? CUT_MARK : "");
    return cut;
}

static bool is_uuid(const char *text)
{
    return strspn(text, HEX_DIGITS) == strlen("123e4567") &&
           strspn(text, HEX_DIGITS "-") >= UUID_LENGTH;
}

/* Of the id that is the whole word at `text`, or 0. */
static size_t id_length(const char *text)
{
    if (is_uuid(text))
        return UUID_LENGTH;
    size_t word = strspn(text, LETTERS DIGITS), prefix = text_starts_with(text, "0x") ? 2 : 0;
    bool has_digit = strspn(text, LETTERS) < word;
    bool is_hex = prefix + strspn(text + prefix, HEX_DIGITS) == word;
    return has_digit && (is_hex || word >= ID_LENGTH_LEAST) ? word : 0;
}

struct task_name task_name_series(const struct task_name *name)
{
    struct task_name series = {0};
    char *out = series.text;
    for (const char *at = name->text; *at;) {
        bool starts_word = at == name->text || !strchr(LETTERS DIGITS, at[-1]);
        size_t folded = (starts_word ? id_length(at) : 0) ?: strspn(at, DIGITS);
        *out++ = (char)(folded ? '*' : *at);
        at += folded ?: 1;
    }
    return series;
}
