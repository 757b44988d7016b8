#include "formats/escape.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"

void put_line(const char *text, FILE *out)
{
    text_put_printable(text, out);
    fputc('\n', out);
}

void put_field(const char *text, const char *separators, FILE *out)
{
    AUTO_FREE char *printable = text_printable(text);
    for (const char *at = printable; *at;) {
        size_t plain = strcspn(at, separators);
        fwrite(at, 1, plain, out);
        at += plain;
        if (*at)
            fprintf(out, "\\x%02x", *at++);
    }
}

char *escape_field(const char *text, const char *separators)
{
    struct text_buffer buffer;
    put_field(text, separators, text_buffer_open(&buffer));
    return text_buffer_close(&buffer);
}

void put_xml_text(const char *text, FILE *out)
{
    static const char *const entities[] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;"};
    AUTO_FREE char *printable = text_printable(text);
    for (const char *at = printable, *end = at + strlen(at); at < end;) {
        uint32_t character = utf8_next(&at, end);
        if (character < COUNT_OF(entities) && entities[character])
            fputs(entities[character], out);
        else
            utf8_put(text_is_noncharacter(character) ? REPLACEMENT_CHARACTER : character, out);
    }
}
