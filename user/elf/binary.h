/* ELF files that processes have mapped, shared between them by identity and parsed lazily. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "proc/space.h"

struct binary;
struct binary_cache;
struct elf_file;

struct binary_cache *binary_cache_create(void);
void binary_cache_destroy(struct binary_cache *cache);
DEFINE_CLEANUP(struct binary_cache, binary_cache_destroy)

/* The ELF file behind `mapping`, or NULL when it is none or is damaged. One that cannot be opened
 * is read from the process's memory, as far as that goes. The caller releases it. */
struct binary *binary_acquire(struct binary_cache *cache, struct space *space,
                              const struct mapping *mapping);
void binary_release(struct binary *binary);
DEFINE_CLEANUP(struct binary, binary_release)

/* What to add to the file's own addresses. False unless the process's mappings around `mapping` are
 * this file's segments as a loader lays them out, which a plain mmap of the file is not. */
bool binary_load_bias(const struct binary *binary, const struct space *space,
                      const struct mapping *mapping, uint64_t *bias);

/* In the file's own addresses. */
struct extent {
    uint64_t address;
    uint64_t size;
};

/* A symbol that the file defines. The first is quick: it uses the dynamic hash table. */
bool binary_exported_symbol(struct binary *binary, const char *name, struct extent *symbol);
bool binary_any_symbol(struct binary *binary, const char *name, struct extent *symbol);
bool binary_section(struct binary *binary, const char *name, struct extent *section);
/* The `index`th PT_LOAD, with its size in memory and its PF_ flags. False past the last. */
bool binary_segment(const struct binary *binary, size_t index, struct extent *segment,
                    uint32_t *flags);
/* The file's own bytes at an address, in place; NULL unless all of them are in the file. */
const void *binary_bytes(struct binary *binary, struct extent extent);

struct elf_file *binary_file(struct binary *binary);
/* What the unwinder has learnt of the file, or NULL. It lives as long as the binary. */
void *binary_attachment(const struct binary *binary);
void binary_attach(struct binary *binary, void *attachment, void (*destroy)(void *attachment));
