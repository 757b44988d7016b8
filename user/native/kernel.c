/* The kernel's text symbols have no sizes: each is taken to reach the next. */
#include "native/kernel.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/util.h"
#include "elf/file.h"
#include "elf/ranges.h"
#include "native/demangle.h"

#define KERNEL_BINARY "[kernel.kallsyms]" /* as perf and pprof spell it */
#define FUNCTION_SIZE_MAX (256 * KIB)
#define NOTES_MAX (4 * KIB)

struct kernel_symbols {
    bool loaded;
    char build_id[2 * BUILD_ID_MAX + 1];
    char *lines;          /* array: "NAME" or "NAME\t[MODULE]", each with a NUL */
    struct range *ranges; /* the value is an offset into `lines` */
    uint64_t scheduler_start, scheduler_end;
    struct map by_address;
    struct map by_text; /* owns the places */
    struct interner strings;
    struct place unknown;
};

static void read_build_id(struct kernel_symbols *symbols)
{
    char bytes[NOTES_MAX];
    AUTO_CLOSE int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, bytes, sizeof(bytes));
    build_id_from_notes(bytes, MAX(size, 0), symbols->build_id);
}

struct kernel_symbols *kernel_symbols_create(void)
{
    struct kernel_symbols *symbols = xcalloc(1, sizeof(*symbols));
    symbols->unknown = (struct place){
        .name = "[kernel]", .file = "", .binary = KERNEL_BINARY, .build_id = symbols->build_id};
    read_build_id(symbols);
    place_finish(&symbols->unknown);
    return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    map_free_with(&symbols->by_text, free);
    map_free(&symbols->by_address);
    interner_free(&symbols->strings);
    array_free(symbols->lines);
    array_free(symbols->ranges);
    free(symbols);
}

/* ADDRESS TYPE NAME */
static void add_symbol(struct kernel_symbols *symbols, const char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || strnlen(rest, 3) < 3 || !strchr("tTwW", rest[1]))
        return;
    const char *name = rest + 3;
    if (text_starts_with(name, "__pfx_")) /* padding before a function */
        return;
    if (text_equal(name, "__sched_text_start\n"))
        symbols->scheduler_start = address;
    if (text_equal(name, "__sched_text_end\n"))
        symbols->scheduler_end = address;
    size_t length = strcspn(name, "\n");
    array_push(symbols->ranges,
               (struct range){address, address + FUNCTION_SIZE_MAX, array_length(symbols->lines)});
    memcpy(array_extend(symbols->lines, length + 1), name, length);
    array_last(symbols->lines) = '\0';
}

static void load(struct kernel_symbols *symbols)
{
    symbols->loaded = true;
    AUTO_FCLOSE FILE *file = fopen("/proc/kallsyms", "re");
    char line[KIB];
    while (file && fgets(line, sizeof(line), file))
        add_symbol(symbols, line);
    ranges_sort(symbols->ranges);
}

/* `text` is a symbol, then anything, then "[MODULE]" if it is in one. */
static struct place *place_for(struct kernel_symbols *symbols, const char *text)
{
    size_t length = strcspn(text, "\n");
    uint64_t key = hash_bytes(text, length);
    struct place *place = map_get_pointer(&symbols->by_text, key);
    if (place)
        return place;
    place = xmemdup(&symbols->unknown, sizeof(*place));
    AUTO_FREE char *symbol = xasprintf("%.*s", (int)strcspn(text, "+\t \n"), text);
    char name[FUNCTION_NAME_MAX];
    demangle(symbol, name);
    place->name = interner_keep_text(&symbols->strings, name, strlen(name));
    const char *module = memchr(text, '[', length);
    if (module) {
        place->binary = interner_keep_text(&symbols->strings, module, text + length - module);
        place->build_id = "";
    }
    place_finish(place);
    map_put_pointer(&symbols->by_text, key, place);
    return place;
}

struct place *kernel_place(struct kernel_symbols *symbols, uint64_t address)
{
    struct place *place = map_get_pointer(&symbols->by_address, address);
    if (place)
        return place;
    if (!symbols->loaded)
        load(symbols);
    const struct range *range = ranges_find(symbols->ranges, address);
    place = range ? place_for(symbols, symbols->lines + range->value) : &symbols->unknown;
    map_put_pointer(&symbols->by_address, address, place);
    return place;
}

bool kernel_is_scheduler(struct kernel_symbols *symbols, uint64_t address)
{
    if (!symbols->loaded)
        load(symbols);
    return address >= symbols->scheduler_start && address < symbols->scheduler_end;
}

/* [<0>] NAME+0xOFFSET/0xSIZE [MODULE] */
struct place *kernel_place_of_line(struct kernel_symbols *symbols, const char *line)
{
    const char *text = line + strcspn(line, " \n");
    if (*text != ' ' || text_starts_with(text, " 0x"))
        return &symbols->unknown;
    return place_for(symbols, text + 1);
}
