/* libFuzzer's entry points. $FUZZER names the harness. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/util.h"
#include "fuzz/fuzz.h"

#define WORD sizeof(uint64_t)
#define WINDOW_MAX 64

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static const struct harness *chosen;

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    chosen = harness_named(getenv("FUZZER") ?: "");
    if (!chosen) {
        fputs("set FUZZER to the name of a harness\n", stderr);
        exit(2);
    }
    log_set_level(LOG_LEVEL_QUIET);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen->run(data, size);
    return 0;
}

static uint64_t *any_word(uint8_t *data, size_t size, unsigned *seed)
{
    return (uint64_t *)data + rand_r(seed) % (size / WORD);
}

/* A word of about the same size: where that is a pointer, this makes cycles and wrong types. */
static uint64_t similar_word(uint8_t *data, size_t size, uint64_t word, unsigned *seed)
{
    uint64_t other = 0;
    for (int tries = 0; tries < 16 && (other < word / 2 || other / 2 > word); tries++)
        other = *any_word(data, size, seed);
    return other;
}

static void mutate_window(uint8_t *data, size_t size, unsigned *seed)
{
    uint8_t window[WINDOW_MAX];
    size_t start = rand_r(seed) % size;
    size_t length = MIN(size - start, WINDOW_MAX);
    memcpy(window, data + start, length);
    memcpy(data + start, window, LLVMFuzzerMutate(window, length, length));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    int choice = rand_r(&seed) % 16;
    if (!chosen->has_offsets || size < WORD || choice == 0)
        return LLVMFuzzerMutate(data, size, most);
    uint64_t *word = any_word(data, size, &seed);
    int small = rand_r(&seed);
    if (choice < 5)
        *word = similar_word(data, size, *word, &seed);
    else if (choice < 7)
        *word += (small % 33 - 16) * (small & 64 ? 8 : 1);
    else if (choice < 9)
        *word = ((UINT64_C(1) << small % 64) - (small >> 6 & 1)) * (small & 128 ? -1 : 1);
    else if (choice < 10)
        ((uint32_t *)word)[small & 1] = (UINT32_C(1) << (small >> 2) % 32) - (small >> 1 & 1);
    else
        mutate_window(data, size, &seed);
    return size;
}
