/* Numbers and strings, spelled as py-spy spells them. */
#include "cpython/scalars.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "base/util.h"
#include "cpython/object.h"
#include "cpython/str.h"

/* A float further from 1 than this many digits gets an exponent. */
#define PLAIN_EXPONENT_MAX 30

enum number_kind {
    NUMBER_BOOL,
    NUMBER_SIGNED,
    NUMBER_UNSIGNED,
    NUMBER_FLOAT,
};

/* Types whose value directly follows the object's header. */
static const struct boxed_number {
    const char *type_name;
    enum number_kind kind;
    uint8_t size;
} BOXED_NUMBERS[] = {
    {"float", NUMBER_FLOAT, 8},
    {"numpy.float64", NUMBER_FLOAT, 8},
    {"numpy.float32", NUMBER_FLOAT, 4},
    {"numpy.bool", NUMBER_BOOL, 1},
    {"numpy.bool_", NUMBER_BOOL, 1},
    {"numpy.int8", NUMBER_SIGNED, 1},
    {"numpy.int16", NUMBER_SIGNED, 2},
    {"numpy.int32", NUMBER_SIGNED, 4},
    {"numpy.int64", NUMBER_SIGNED, 8},
    {"numpy.longlong", NUMBER_SIGNED, 8},
    {"numpy.uint8", NUMBER_UNSIGNED, 1},
    {"numpy.uint16", NUMBER_UNSIGNED, 2},
    {"numpy.uint32", NUMBER_UNSIGNED, 4},
    {"numpy.uint64", NUMBER_UNSIGNED, 8},
    {"numpy.ulonglong", NUMBER_UNSIGNED, 8},
};

char *py_spell_integer(const struct py_runtime *runtime, struct memory *memory, uint64_t object)
{
    struct py_integer integer;
    if (!py_integer_read(runtime, memory, object, &integer))
        return NULL;
    if (integer.too_large)
        return xstrdup(integer.negative ? "-bigint" : "+bigint");
    return xasprintf("%s%" PRIu64, integer.negative ? "-" : "", integer.magnitude);
}

/* The fewest digits that read back as the same number. */
static char *spell_float(double value, bool single)
{
    if (!isfinite(value))
        return xstrdup(isnan(value) ? "NaN" : value < 0 ? "-inf" : "inf");
    char text[32];
    int decimals = -1;
    do {
        snprintf(text, sizeof(text), "%.*e", ++decimals, value);
    } while (decimals < DBL_DECIMAL_DIG &&
             (single ? strtof(text, NULL) : strtod(text, NULL)) != value);
    char *mark = strchr(text, 'e');
    int exponent = (int)strtol(mark + 1, NULL, 10);
    if (abs(exponent) > PLAIN_EXPONENT_MAX)
        return xstrdup(text);
    if (exponent <= decimals)
        return xasprintf("%.*f", decimals - exponent, value);
    /* printf would go on with the binary value's digits where zeros belong. */
    *mark = '\0';
    const char *point = strchrnul(text, '.');
    return xasprintf("%.*s%s%0*d", (int)(point - text), text, *point ? point + 1 : "",
                     exponent - decimals, 0);
}

static char *spell_boxed(const struct boxed_number *type, struct memory *memory, uint64_t address)
{
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } value = {0};
    if (!memory_read(memory, address, &value, type->size))
        return NULL;
    unsigned spare_bits = 64 - 8 * type->size;
    switch (type->kind) {
    case NUMBER_BOOL:
        return xstrdup(value.bits ? "True" : "False");
    case NUMBER_SIGNED:
        return xasprintf("%" PRId64, (int64_t)(value.bits << spare_bits) >> spare_bits);
    case NUMBER_UNSIGNED:
        return xasprintf("%" PRIu64, value.bits);
    default:
        return type->size == sizeof(float) ? spell_float(value.narrow, true)
                                           : spell_float(value.wide, false);
    }
}

char *py_spell_by_type_name(const struct py_runtime *runtime, struct memory *memory,
                            uint64_t object, const char *type_name)
{
    struct py_integer truth;
    if (text_equal(type_name, "NoneType"))
        return xstrdup("None");
    if (text_equal(type_name, "bool") && py_integer_read(runtime, memory, object, &truth))
        return xstrdup(truth.magnitude ? "True" : "False");
    for (size_t i = 0; i < COUNT_OF(BOXED_NUMBERS); i++) {
        if (text_equal(type_name, BOXED_NUMBERS[i].type_name))
            return spell_boxed(&BOXED_NUMBERS[i], memory, object + runtime->layout.object.payload);
    }
    return NULL;
}

static void put_character(uint32_t character, bool is_byte, FILE *out)
{
    static const char SPECIAL[] = "\"\\\n\r\t";
    static const char ESCAPES[] = "\"\\nrt";
    const char *special = character > 0 && character < 0x80 ? strchr(SPECIAL, character) : NULL;
    bool is_surrogate = character >= 0xd800 && character < 0xe000;
    if (special)
        fprintf(out, "\\%c", ESCAPES[special - SPECIAL]);
    else if (!character || text_is_control(character) || is_surrogate ||
             (is_byte && character > 0x7f))
        fprintf(out, character <= 0xff ? "\\x%02x" : "\\u%04x", character);
    else
        utf8_put(character, out);
}

static char *spell_quoted(const struct py_characters *characters, struct memory *memory,
                          const char *prefix, bool are_bytes, size_t limit)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fprintf(out, "%s\"", prefix);
    size_t shown = 0;
    size_t escapes = 0; /* what they add to the length */
    uint32_t character = 0;
    while (shown < characters->count && shown + escapes < limit &&
           memory_read(memory, characters->address + shown * characters->width, &character,
                       characters->width)) {
        long before = ftell(out);
        put_character(character, are_bytes, out);
        if (character < 0x80 || are_bytes)
            escapes += ftell(out) - before - 1;
        shown++;
    }
    fputs(shown < characters->count ? "...\"" : "\"", out);
    return text_buffer_close(&buffer);
}

char *py_spell_unicode(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                       size_t limit)
{
    struct py_characters characters;
    if (!py_unicode_locate(runtime, memory, object, &characters))
        return NULL;
    return spell_quoted(&characters, memory, runtime->version.major == 2 ? "u" : "", false, limit);
}

char *py_spell_bytes(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                     size_t limit)
{
    struct py_characters characters;
    if (!py_bytes_locate(runtime, memory, object, &characters))
        return NULL;
    return spell_quoted(&characters, memory, runtime->version.major == 2 ? "" : "b", true, limit);
}
