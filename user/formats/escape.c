/* Writes a target's text so that it stays text in each kind of output. */
#include "formats/escape.h"

#include "base/cleanup.h"
#include "base/text.h"

static void put_character(uint32_t character, FILE *out)
{
    char bytes[UTF8_MAX];
    fwrite(bytes, 1, utf8_encode(character, bytes), out);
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

void put_json_string(const char *text, FILE *out)
{
    fputc('"', out);
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character = utf8_next(&text, end);
        bool is_markup = character == '&' || character == '<' || character == '>';
        if (character == '"' || character == '\\')
            fprintf(out, "\\%c", character);
        else if (is_markup || text_is_control(character) || text_is_noncharacter(character))
            fprintf(out, "\\u%04x", character);
        else
            put_character(character, out);
    }
    fputc('"', out);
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
            put_character(text_is_noncharacter(character) ? REPLACEMENT_CHARACTER : character, out);
    }
}
