/* Compares the target's strings with a copy program's names. */
#pragma once

#include "walk_code.h"

#define WALK_USES(walk, kind) (walk_program(walk)->op_kinds & 1U << (kind))

/* A string's length is at most this far before its characters. */
#define HEADER_BYTES 32

/* The first eight bytes of the names of the built-in types that have no flag. */
#define NAME_OF_BOOL 0x6c6f6f62ULL
#define NAME_OF_CELL 0x6c6c6563ULL
#define NAME_OF_NONE 0x65707954656e6f4eULL
#define NAME_OF_COROUTINE 0x6e6974756f726f63ULL
#define NAME_OF_GENERATOR 0x6f746172656e6567ULL
#define NAME_OF_ASYNC_STEP 0x65675f636e797361ULL
#define NAME_IN_ASYNCIO 0x6f69636e7973615fULL
#define FIVE_BYTES 0xffffffffffULL

WALK_INLINE __u64 walk_name_length(const struct walk *walk, __u64 name)
{
    return walk_program(walk)->names[name % PROGRAM_NAMES_MOST].length;
}

/* Whether the `size` bytes at `address` are the name. They are copied to the run's `words`, after
 * HEADER_BYTES that end in what lies before them, unless those are skipped. */
WALK_INLINE bool walk_bytes_are(struct walk *walk, __u64 address, __u64 size, __u64 skipped,
                                __u64 name)
{
    __u64 *words = walk->run.words + HEADER_BYTES / sizeof(*words);
    __builtin_memset(words, 0, NAME_BYTES);
    size += HEADER_BYTES - skipped;
    PIN_VALUE(size);
    if (size > HEADER_BYTES + NAME_BYTES || !walk_read(walk, (__u8 *)walk->run.words + skipped % 64,
                                                       size, address - HEADER_BYTES + skipped)) {
        walk->run.is_unsure = true;
        return false;
    }
    __u64 difference = 0;
    for (int i = 0; i < NAME_WORDS; i++)
        difference |= words[i] ^ walk_program(walk)->names[name % PROGRAM_NAMES_MOST].words[i];
    return !difference;
}

/* One read takes its length and its characters. */
WALK_APART(walk_text_is, text, name)
{
    const struct walk_layout *layout = &walk->layout;
    __u64 length = walk_name_length(walk, name);
    __u64 skipped = HEADER_BYTES + layout->text_length - layout->text_ascii_data;
    walk->run.is_unsure |= !text;
    return text && walk_bytes_are(walk, text + layout->text_ascii_data, length, skipped, name) &&
           INT_AT((const __u8 *)walk->run.words, skipped, HEADER_BYTES) == length;
}

/* Of bytes in each character; 0 when it makes no sense. */
WALK_INLINE __u64 walk_text_width(const struct walk *walk, const struct text_header *header)
{
    __u64 width = header->state >> (walk->layout.text_kind_shift & 31) & TEXT_WIDTH_MASK;
    return walk->layout.version < 300 ? 1 : width == 1 || width == 2 || width == 4 ? width : 0;
}

/* A path may have wide characters before its ending. */
WALK_APART(walk_text_ends_with, text, name)
{
    struct text_header header;
    if (!walk_read(walk, &header, sizeof(header), text + walk->layout.text_length)) {
        walk->run.is_unsure = true;
        return false;
    }
    __u64 width = walk_text_width(walk, &header);
    name += width / 2;
    __u64 length = walk_name_length(walk, name), size = length * width;
    return width && header.length >= length &&
           walk_bytes_are(walk, walk_content_end(walk, text, &header, true) - size, size,
                          HEADER_BYTES, name);
}

/* The start of the name of the run's type, if it is built in; else 0. */
WALK_INLINE __u64 walk_type_name(struct walk *walk)
{
    if (walk->run.type_flags & PY_TYPE_HEAP)
        return 0;
    return walk_word(walk, walk_word(walk, walk->run.type + walk->layout.type.name));
}
