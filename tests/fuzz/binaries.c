/* ELF files: the search for an interpreter, symbols, debug files, DWARF, Cython's marks, and call
 * frame information. */
#include "base/array.h"
#include "base/util.h"
#include "cpython/runtime.h"
#include "fuzz/fuzz.h"
#include "fuzz/loaded.h"
#include "native/merge.h"
#include "native/naming.h"

#define SITES_NAMED 24
#define SITE_STRIDE 7

/* For `unwind`, the input ends in a thread's stack, whose first words are where walks start. */
#define STACK_AT UINT64_C(0x7ffe00000000)
#define STACK_SIZE 512
#define WALKS 4

static void find_interpreter(struct loaded *loaded, const struct py_version *forced)
{
    struct py_runtime runtime;
    struct error err = {0};
    if (py_runtime_find(&runtime, &loaded->space, loaded->binaries, forced, &err) != PY_FOUND)
        expect_cause(&err);
}

static void name_sites(struct loaded *loaded, const char *section, size_t count)
{
    struct module *module = module_of(loaded->binary, loaded->code->path);
    const Elf64_Shdr *header = elf64_getshdr(elf_file_section(loaded->binary->file, section));
    uint64_t start = header ? header->sh_addr : loaded->code->start - LOADED_AT;
    for (size_t i = 0; i < count; i++) {
        struct site *site = module_site(module, start + i * SITE_STRIDE, &loaded->space);
        site_role(site, &loaded->space);
        const struct place *places = site_places(site, &loaded->space, true);
        expect(array_length(places) > 0);
        array_each(place, places) {
            expect(place->name && place->file);
            expect_clean(place->name);
            expect_clean(place->file);
        }
    }
}

void fuzz_elf(const uint8_t *data, size_t size)
{
    AUTO(loaded_close) struct loaded loaded = {0};
    if (!loaded_open(&loaded, data, size))
        return;
    find_interpreter(&loaded, NULL);
    find_interpreter(&loaded, &(struct py_version){.major = 3, .minor = 6 + size / 2 % 10});
    name_sites(&loaded, ".text", SITES_NAMED);
    name_sites(&loaded, ".plt", 4);
}

struct stack {
    struct memory memory;
    uint64_t words[STACK_SIZE / sizeof(uint64_t)];
};

static bool read_stack(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    uint64_t offset = address - STACK_AT;
    if (offset > STACK_SIZE || size > STACK_SIZE - offset)
        return false;
    memcpy(buffer, (char *)CONTAINER_OF(memory, struct stack, memory)->words + offset, size);
    return true;
}

/* Whatever became of the native stack, every Python frame must come out, once and in order. */
static void merge_with_python(const struct native_stack *native, struct space *space, uint64_t bits)
{
    struct python_runs runs = {.cut = bits & 1};
    uint32_t count = 0, seen = 0;
    for (uint32_t i = 0; i < (bits >> 2) % 4; count += ++i)
        array_push(runs.items, (struct python_run){i + 1, bits & 2 ? STACK_AT + 48 * i + 40 : 0});
    AUTO_ARRAY struct merged_frame *merged = NULL;
    native_merge(&merged, native, &runs, space, bits & 16);
    array_each(frame, merged)
        expect(frame->kind != MERGED_PYTHON || frame->python == seen++);
    expect(seen == count);
    array_free(runs.items);
}

void fuzz_unwind(const uint8_t *data, size_t size)
{
    AUTO(loaded_close) struct loaded loaded = {0};
    if (size < STACK_SIZE || !loaded_open(&loaded, data, size))
        return;
    struct stack stack = {.memory.read = read_stack};
    memcpy(stack.words, data + size - STACK_SIZE, STACK_SIZE);
    AUTO(code_map_destroyp) struct code_map *code = code_map_create(&loaded.space, loaded.binaries);
    struct native_stack native = {0};
    for (size_t i = 0; i < WALKS; i++) {
        /* Every other thread is asleep, and has told only where it is. */
        struct user_registers registers = {stack.words[i], i % 2 ? 1U << REGISTER_SP : 0xffff, {0}};
        for (size_t number = 0; number < REGISTER_COUNT; number++)
            registers.value[number] = STACK_AT + (WALKS + 2) * sizeof(uint64_t);
        native_unwind(&native, code, &registers, &stack.memory, 0);
        expect(array_length(native.frames) <= NATIVE_DEPTH_MAX);
        merge_with_python(&native, &loaded.space, stack.words[WALKS] >> 8 * i);
    }
    array_free(native.frames);
}
