#include "base/text.h"

#include "base/alloc.h"

#define LONGEST_ESCAPE 6

static bool is_scalar(uint32_t character)
{
    return character <= 0x10ffff && (character < 0xd800 || character > 0xdfff);
}

uint32_t utf8_next(const char **at, const char *end)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*at)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || end - *at < length - 1)
        return REPLACEMENT_CHARACTER;
    uint32_t character = bytes[0] & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return REPLACEMENT_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    if (character < smallest[length] || !is_scalar(character))
        return REPLACEMENT_CHARACTER;
    *at += length - 1;
    return character;
}

size_t utf8_encode(uint32_t character, char out[UTF8_MAX])
{
    if (!character || !is_scalar(character))
        character = REPLACEMENT_CHARACTER;
    if (character < 0x80) {
        out[0] = (char)character;
        return 1;
    }
    size_t length = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(0xf00 >> length | character);
    return length;
}

bool utf8_is_clean(const char *bytes, size_t size)
{
    for (const char *at = bytes; at < bytes + size;) {
        const char *start = at;
        uint32_t character = utf8_next(&at, bytes + size);
        if (!character || (character == REPLACEMENT_CHARACTER && at - start == 1))
            return false;
    }
    return true;
}

char *utf8_clean(const char *bytes, size_t size)
{
    char *clean = xrealloc(NULL, 3 * size + UTF8_MAX);
    size_t length = 0;
    for (const char *at = bytes; at < bytes + size;)
        length += utf8_encode(utf8_next(&at, bytes + size), clean + length);
    clean[length] = '\0';
    return xrealloc(clean, length + 1);
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

char *text_abridge(const char *bytes, size_t size, size_t limit)
{
    size_t head = (limit - strlen(CUT_MARK)) / 2, tail = head;
    while (head && is_continuation(bytes[head]))
        head--;
    while (tail && is_continuation(bytes[size - tail]))
        tail--;
    return xasprintf("%.*s" CUT_MARK "%.*s", (int)head, bytes, (int)tail, bytes + size - tail);
}

bool text_is_control(uint32_t character)
{
    bool breaks_or_reorders = (character >= 0x2028 && character <= 0x202e) ||
                              (character >= 0x2066 && character <= 0x2069);
    return character < 0x20 || (character >= 0x7f && character < 0xa0) || breaks_or_reorders;
}

static size_t spell(uint32_t character, char out[LONGEST_ESCAPE + 1])
{
    if (!text_is_control(character))
        return utf8_encode(character, out);
    if (character == '\n' || character == '\r' || character == '\t')
        return sprintf(out, "\\%c", character == '\n' ? 'n' : character == '\r' ? 'r' : 't');
    if (character < 0x100)
        return sprintf(out, "\\x%02x", character);
    return sprintf(out, "\\u%04x", character & 0xffff);
}

void text_put_printable(const char *text, FILE *out)
{
    char spelled[LONGEST_ESCAPE + 1];
    for (const char *end = text + strlen(text); text < end;) {
        if (*text >= ' ' && *text <= '~')
            putc_unlocked(*text++, out);
        else
            fwrite(spelled, 1, spell(utf8_next(&text, end), spelled), out);
    }
}

char *text_printable(const char *text)
{
    const char *end = text + strlen(text);
    char *printable = xrealloc(NULL, (end - text + 1) * LONGEST_ESCAPE + 1);
    size_t length = 0;
    while (text < end)
        length += spell(utf8_next(&text, end), printable + length);
    printable[length] = '\0';
    return xrealloc(printable, length + 1);
}
