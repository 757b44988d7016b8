#include "unwind/libraries.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "native/naming.h"
#include "native/unwind.h"
#include "proc/copied.h"
#include "unwind/naps.h"
#include "unwind/stack_copy.h"

#define RECENT_LIBRARIES 256
#define LOAD_LOG_LAG (10 * MILLISECOND)
#define WORD sizeof(uint64_t)
#define LOWEST_CODE (1 << 16)
#define USER_ADDRESS_BITS 56
/* Of the words of one stack that could be addresses. */
#define GUESSES_MOST 512

/* A wheel's copy of a library has a hash after its name. */
#define COMMON_NAMES                                                                               \
    "@(ld-*|?vdso?|lib@(c|m|mvec|dl|rt|pthread|gcc_s|stdc++|c++|c++abi|unwind|ffi|"                \
    "jemalloc|mimalloc|tcmalloc*|tbbmalloc*|asan|tsan)[.-]*)"
#define OPENMP_NAMES "lib@(gomp|omp|iomp5)[.-]*"

struct libraries {
    struct binary_cache *binaries;
    struct load_log *loads;
    bool owns_loads;
    struct native_stack stack; /* only for its room */
    struct library recent[RECENT_LIBRARIES];
};

bool library_set_has(const struct library_set *set, uint64_t id)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->ids[i] == id)
            return true;
    return false;
}

struct libraries *libraries_create(struct binary_cache *binaries, struct load_log *loads,
                                   struct error *err)
{
    struct load_log *log = loads ?: load_log_open(err);
    if (!log)
        return NULL;
    struct libraries *libraries = xcalloc(1, sizeof(*libraries));
    libraries->binaries = binaries;
    libraries->loads = log;
    libraries->owns_loads = !loads;
    return libraries;
}

void libraries_destroy(struct libraries *libraries)
{
    if (!libraries)
        return;
    if (libraries->owns_loads)
        load_log_close(libraries->loads);
    array_free(libraries->stack.frames);
    free(libraries);
}

void libraries_keep_up(struct libraries *libraries, uint64_t now)
{
    if (!libraries->owns_loads)
        return;
    load_log_update(libraries->loads, now - LOAD_LOG_LAG);
    load_log_trim(libraries->loads, now);
}

void libraries_expect(struct libraries *libraries, struct process *process)
{
    struct code_map *code = process_code_map(process, libraries->binaries);
    struct space *space = code_map_space(code);
    struct error ignored;
    if (libraries->owns_loads && space->refresh(space, &ignored))
        code_map_take_baseline(code);
}

/* A wheel keeps the libraries that it bundles in NAME.libs, beside the folder NAME. */
static uint64_t package_of(const char *path)
{
    const char *folder = strstr(path, "/site-packages/") ?: strstr(path, "/dist-packages/");
    const char *name = folder ? strchr(folder + 1, '/') + 1 : NULL;
    return name ? hash_bytes(path, name - path + strcspn(name, "./")) : 0;
}

static enum library_role role_of(const struct module *module)
{
    const char *name = text_base_name(module->path);
    if (module->evaluator)
        return LIBRARY_INTERPRETER;
    if (!fnmatch(COMMON_NAMES, name, FNM_EXTMATCH))
        return LIBRARY_COMMON;
    return fnmatch(OPENMP_NAMES, name, FNM_EXTMATCH) ? LIBRARY_OTHER : LIBRARY_OPENMP;
}

/* It lasts until the next call. */
static const struct library *library_of(struct libraries *libraries, const struct module *module)
{
    static const struct library unknown;
    if (!module)
        return &unknown;
    uint64_t id = hash_bytes(module->path, strlen(module->path));
    struct library *library = &libraries->recent[id % RECENT_LIBRARIES];
    if (library->id == id)
        return library;
    *library = (struct library){role_of(module), id, .package = package_of(module->path)};
    const char *name = text_base_name(module->path);
    AUTO_FREE char *shown = strlen(name) < LIBRARY_NAME_SIZE
                                ? xstrdup(name)
                                : text_abridge(name, strlen(name), LIBRARY_NAME_SIZE - 1);
    snprintf(library->name, sizeof(library->name), "%s", shown);
    return library;
}

static struct code_map *code_of(struct libraries *libraries, struct process *process)
{
    struct code_map *code = process_code_map(process, libraries->binaries);
    code_map_go_by(code, NULL, libraries->loads);
    return code;
}

struct library libraries_at(struct libraries *libraries, struct process *process,
                            const struct snapshot *snapshot, uint64_t address)
{
    struct code_map *code = code_of(libraries, process);
    code_map_prepare(code, snapshot->time);
    return *library_of(libraries, code_map_module(code, address));
}

/* Of something in the C frame of the innermost evaluator call. Before 3.10 there is nothing. */
static uint64_t evaluator_address(const struct snapshot *snapshot)
{
    const struct frame_copy *frames = snapshot_frames(snapshot);
    for (size_t i = 0; !snapshot->cframe && i < snapshot->frame_count; i++)
        if (frames[i].owner >= OWNER_SHIM)
            return frames[i].address;
    return snapshot->cframe;
}

static bool is_evaluator(const struct native_frame *frame, uint64_t address, struct code_map *code)
{
    if (address)
        return address - frame->low < frame->high - frame->low;
    return frame->site->module && frame->site->module->evaluator &&
           site_role(frame->site, code_map_space(code)) == SITE_EVALUATOR;
}

static void note_call(struct native_calls *calls, const struct library *library)
{
    struct library_set *set = calls->is_whole ? &calls->outer : &calls->inner;
    if (calls->innermost.role == LIBRARY_COMMON)
        calls->innermost = *library;
    calls->is_in_openmp |= library->role == LIBRARY_OPENMP;
    if (library->role >= LIBRARY_OPENMP && set->count < LIBRARY_SET_MOST &&
        !library_set_has(set, library->id))
        set->ids[set->count++] = library->id;
}

struct native_calls libraries_called(struct libraries *libraries, struct process *process,
                                     const struct snapshot *snapshot)
{
    struct code_map *code = code_of(libraries, process);
    struct stack_copy copy = stack_copy_of(snapshot);
    native_unwind(&libraries->stack, code, copy.registers, &copy.memory, snapshot->time);
    struct native_calls calls = {.naps = is_nap(&snapshot->call, &copy)};
    uint64_t evaluator = evaluator_address(snapshot);
    const struct module *last = NULL;
    array_each(frame, libraries->stack.frames) {
        if (frame->site->module != last)
            note_call(&calls, library_of(libraries, frame->site->module));
        last = frame->site->module;
        calls.is_whole = calls.is_whole || is_evaluator(frame, evaluator, code);
    }
    return calls;
}

static struct library outermost_library(struct libraries *libraries)
{
    for (size_t i = array_length(libraries->stack.frames); i-- > 0;) {
        const struct library *library =
            library_of(libraries, libraries->stack.frames[i].site->module);
        if (library->role != LIBRARY_COMMON)
            return *library;
    }
    return (struct library){0};
}

/* The kernels of BLAS are assembly that no walk gets out of. So this starts from the other end: at
 * the highest return address into a library from which the thread's start can be reached. */
static struct library guess_owner(struct libraries *libraries, struct code_map *code,
                                  struct stack_copy *copy, uint64_t time)
{
    const uint64_t *words = range_bytes(copy->range);
    for (size_t i = copy->range->size / WORD, guesses = 0; i-- > 0 && guesses < GUESSES_MOST;) {
        uint64_t target;
        if (words[i] < LOWEST_CODE || words[i] >> USER_ADDRESS_BITS)
            continue;
        guesses++;
        if (library_of(libraries, code_map_module(code, words[i]))->role == LIBRARY_COMMON ||
            !code_map_follows_call(code, words[i], &target))
            continue;
        struct user_registers from = {.ip = words[i] - 1, .known = 1ULL << REGISTER_SP};
        from.value[REGISTER_SP] = copy->range->address + (i + 1) * WORD;
        native_unwind(&libraries->stack, code, &from, &copy->memory, time);
        if (libraries->stack.complete)
            return outermost_library(libraries);
    }
    return (struct library){0};
}

struct library libraries_owner(struct libraries *libraries, struct process *process,
                               const struct snapshot *snapshot, bool *is_sure)
{
    struct code_map *code = code_of(libraries, process);
    struct stack_copy copy = stack_copy_of(snapshot);
    native_unwind(&libraries->stack, code, copy.registers, &copy.memory, snapshot->time);
    bool is_whole = libraries->stack.complete;
    struct library owner = is_whole ? outermost_library(libraries)
                                    : guess_owner(libraries, code, &copy, snapshot->time);
    /* With none, the thread is just starting or ending. */
    *is_sure = is_whole && owner.role != LIBRARY_COMMON;
    return owner;
}
