#include "base/text.h"

#include <unistr.h>

#include "base/alloc.h"

#define LONGEST_ESCAPE 6

uint32_t utf8_next(const char **at, const char *end)
{
    ucs4_t character;
    int length = u8_mbtoucr(&character, (const uint8_t *)*at, end - *at);
    *at += length > 0 ? length : 1;
    return length > 0 ? character : REPLACEMENT_CHARACTER;
}

size_t utf8_encode(uint32_t character, char out[UTF8_MAX])
{
    int length = character ? u8_uctomb((uint8_t *)out, character, UTF8_MAX) : 0;
    return length > 0 ? length : u8_uctomb((uint8_t *)out, REPLACEMENT_CHARACTER, UTF8_MAX);
}

void utf8_put(uint32_t character, FILE *out)
{
    char bytes[UTF8_MAX];
    fwrite_unlocked(bytes, 1, utf8_encode(character, bytes), out);
}

bool utf8_is_clean(const char *bytes, size_t size)
{
    return !size || (!memchr(bytes, '\0', size) && !u8_check((const uint8_t *)bytes, size));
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
