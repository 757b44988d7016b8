/* Cleaning and escaping text that others control. */
#include "support/test.h"

static const char *cleaned(const char *bytes, size_t size)
{
    return keep(utf8_clean(bytes, size));
}

Test(base_text, every_character_survives_encoding_and_decoding)
{
    for (uint32_t character = 1; character <= 0x10ffff; character++) {
        char bytes[UTF8_MAX];
        size_t size = utf8_encode(character, bytes);
        const char *at = bytes;
        bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
        uint32_t decoded = utf8_next(&at, bytes + size);
        if (decoded != (is_surrogate ? REPLACEMENT_CHARACTER : character) || at != bytes + size)
            cr_assert_fail("U+%04X came back as U+%04X", character, decoded);
    }
}

Test(base_text, valid_text_is_left_alone)
{
    const char *text = "aé名🐍\ufffd";
    cr_assert(utf8_is_clean(text, strlen(text)));
    cr_assert_str_eq(cleaned(text, strlen(text)), text);
}

Test(base_text, each_bad_byte_is_replaced)
{
    const char *overlong = "\xc0\xaf";
    const char *surrogate = "\xed\xa0\x80";
    const char *past_unicode = "\xf4\x90\x80\x80";
    cr_assert_str_eq(cleaned(overlong, 2), "\ufffd\ufffd");
    cr_assert_str_eq(cleaned(surrogate, 3), "\ufffd\ufffd\ufffd");
    cr_assert_str_eq(cleaned(past_unicode, 4), "\ufffd\ufffd\ufffd\ufffd");
    cr_assert_str_eq(cleaned("a\0b", 3), "a\ufffdb");
    cr_assert_str_eq(cleaned("名", 2), "\ufffd\ufffd");
}

Test(base_text, random_bytes_come_out_clean)
{
    srandom(1);
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + random() % 8;
        AUTO_FREE char *bytes = xcalloc(size, 1);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (char)random();
        AUTO_FREE char *clean = utf8_clean(bytes, size);
        bool unchanged = strlen(clean) == size && memcmp(clean, bytes, size) == 0;
        if (!utf8_is_clean(clean, strlen(clean)) || unchanged != utf8_is_clean(bytes, size))
            cr_assert_fail("round %d", round);
    }
}

Test(base_text, characters_that_a_terminal_acts_on_are_spelled_out)
{
    char right_to_left[UTF8_MAX + 1] = "";
    utf8_encode(0x202e, right_to_left);
    const char *text = textf("a\n\t\033[2J\x7f\xc2\x9b%s名", right_to_left);
    const char *spelled = "a\\n\\t\\x1b[2J\\x7f\\x9b\\u202e名";
    cr_assert_str_eq(keep(text_printable(text)), spelled);

    char written[64] = "";
    FILE *out = fmemopen(written, sizeof(written), "w");
    text_put_printable(text, out);
    fclose(out);
    cr_assert_str_eq(written, spelled);
}

Test(base_text, prefixes_suffixes_and_base_names)
{
    cr_assert(text_starts_with("abc", "ab") && !text_starts_with("a", "ab"));
    cr_assert(text_ends_with("abc", "bc") && !text_ends_with("c", "bc"));
    cr_assert_str_eq(text_base_name("/a/b.py"), "b.py");
    cr_assert_str_eq(text_base_name("b.py"), "b.py");
}
