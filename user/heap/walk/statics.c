/* The last roots: any word in the data of a binary, or in an interpreter's state. */
#include <elf.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/threads.h"
#include "heap/walk/walk.h"

#define SEGMENTS_MOST 64
#define DATA_MOST (64 * MIB)
#define INTERPRETER_LEAST (2 * KIB)
#define INTERPRETER_MOST (512 * KIB)
#define CHUNK_FLAGS UINT64_C(15)

/* A page that was never written points at nothing in the heap. */
static void guess_in(struct heap_walk *walk, const struct edge *root, uint64_t start, uint64_t size)
{
    start -= start % WORD;
    for (uint64_t done = 0, part; done < size && walk_spend(walk, 1); done += part) {
        part = MIN(size - done, bulk_left_in_page(start + done));
        enum bulk_place place = bulk_place(walk->bulk, start + done);
        if (place == BULK_ANONYMOUS || (place == BULK_FILE && !walk->request->is_live))
            edges_guess(walk, root, start + done, part / WORD, EDGE_UNNAMED);
    }
}

static struct edge root_for(struct heap_walk *walk, const char *binary)
{
    AUTO_FREE char *clean = binary ? utf8_clean(binary, strlen(binary)) : NULL;
    AUTO_FREE char *name = clean ? names_cut(clean) : NULL;
    step_id step = name ? trie_step(&walk->trie, STEP_ROOT, "<C variables of %s>", name)
                        : trie_step(&walk->trie, STEP_ROOT, "<interpreter>");
    return (struct edge){.path = trie_child(&walk->trie, PATH_TOP, step, 0)};
}

/* The mappings do not tell where its .bss ends, since the kernel merges that with a neighbour. */
static void follow_binary(struct heap_walk *walk, const struct mapping *first)
{
    Elf64_Ehdr header;
    if (!bulk_read(walk->bulk, first->start, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    uint64_t bias = header.e_type == ET_EXEC ? 0 : first->start;
    for (size_t i = 0; i < MIN(header.e_phnum, SEGMENTS_MOST); i++) {
        Elf64_Phdr segment;
        if (!bulk_read(walk->bulk, first->start + header.e_phoff + i * sizeof(segment), &segment,
                       sizeof(segment)) ||
            segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
            continue;
        uint64_t start = bias + segment.p_vaddr;
        bool is_python = walk->runtime->address - start < segment.p_memsz;
        struct edge root = root_for(walk, is_python ? NULL : text_base_name(first->path));
        guess_in(walk, &root, start, MIN(segment.p_memsz, DATA_MOST));
        walk_relieve(walk);
    }
}

/* From 3.11 the main one is in the binary's data. The size of any other is what malloc noted. */
static void follow_interpreters(struct heap_walk *walk)
{
    bool whole;
    AUTO_ARRAY uint64_t *interpreters =
        py_interpreters_list(walk->runtime, &walk->bulk->memory, &whole);
    struct edge root = root_for(walk, NULL);
    array_each(interpreter, interpreters) {
        uint64_t size = walk_word(walk, *interpreter - WORD) & ~CHUNK_FLAGS;
        bool is_noted = size >= INTERPRETER_LEAST && size <= INTERPRETER_MOST;
        guess_in(walk, &root, *interpreter, is_noted ? size - 2 * WORD : INTERPRETER_LEAST);
    }
}

void statics_follow(struct heap_walk *walk)
{
    const struct space *space = walk->bulk->space;
    const struct mapping *last = NULL;
    follow_interpreters(walk);
    array_each(mapping, space->mappings) {
        const struct mapping *first =
            mapping->executable && mapping->inode ? space_first_mapping(space, mapping) : NULL;
        if (first && first != last)
            follow_binary(walk, first);
        last = first ?: last;
    }
    walk_settle(walk);
}
