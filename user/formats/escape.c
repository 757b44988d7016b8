/* Writes a target's text so that it stays text in each kind of output. */
#include "formats/escape.h"

#include "base/cleanup.h"
#include "base/text.h"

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

static const char *xml_entity(uint32_t character)
{
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        return NULL;
    }
}

void put_xml_text(const char *text, FILE *out)
{
    AUTO_FREE char *printable = text_printable(text);
    for (const char *at = printable, *end = at + strlen(at); at < end;) {
        uint32_t character = utf8_next(&at, end);
        if (xml_entity(character))
            fputs(xml_entity(character), out);
        else
            utf8_put(text_is_noncharacter(character) ? REPLACEMENT_CHARACTER : character, out);
    }
}
