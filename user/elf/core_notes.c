/* One reader for each kind of note that Linux and gdb write. */
#include "elf/core_notes.h"

#include <gelf.h>
#include <sys/procfs.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "proc/cpu.h"

#define FILE_RANGE_SIZE (3 * sizeof(uint64_t))

static bool take_struct(struct cursor *note, void *to, size_t size)
{
    const void *bytes = cursor_take(note, size);
    if (bytes)
        memcpy(to, bytes, size);
    return bytes;
}

static void read_thread(struct core *core, struct cursor note)
{
    struct elf_prstatus status;
    struct user_regs_struct set;
    if (!take_struct(&note, &status, sizeof(status)))
        return;
    memcpy(&set, status.pr_reg, sizeof(set));
    if (!core->threads)
        core->signal = status.pr_cursig;
    array_push(core->threads,
               (struct core_thread){status.pr_pid, cpu_thread_pointer(&set), cpu_registers(&set)});
}

static void read_process(struct core *core, struct cursor note)
{
    struct elf_prpsinfo info;
    if (core->command_line || !take_struct(&note, &info, sizeof(info)))
        return;
    size_t length = strnlen(info.pr_psargs, sizeof(info.pr_psargs));
    while (length > 0 && info.pr_psargs[length - 1] == ' ')
        length--;
    core->command_line = utf8_clean(info.pr_psargs, length);
    core->space.pid = info.pr_pid;
}

static void read_auxiliary_vector(struct core_landmarks *landmarks, struct cursor note)
{
    for (uint64_t type; (type = cursor_u64(&note)) != AT_NULL;) {
        uint64_t value = cursor_u64(&note);
        if (type == AT_SYSINFO_EHDR)
            landmarks->vdso = value;
        else if (type == AT_ENTRY)
            landmarks->entry = value;
    }
}

/* A count, a page size, that many ranges, then as many paths. */
static void read_files(struct core *core, struct cursor note)
{
    uint64_t count = cursor_u64(&note);
    uint64_t page_size = cursor_u64(&note);
    if (count > cursor_left(&note) / FILE_RANGE_SIZE)
        return;
    size_t size = count * FILE_RANGE_SIZE;
    struct cursor ranges = cursor_over(cursor_take(&note, size), size);
    for (uint64_t i = 0; i < count; i++) {
        size_t length = strnlen((const char *)note.at, cursor_left(&note));
        const char *path = cursor_take(&note, length + 1);
        if (!path)
            return;
        /* A core records no inodes, so the path stands for one. */
        struct mapping mapping = {.inode = hash_bytes(path, length) | 1};
        mapping.start = cursor_u64(&ranges);
        mapping.end = cursor_u64(&ranges);
        mapping.offset = cursor_u64(&ranges) * page_size;
        mapping_set_path(&mapping, path);
        array_push(core->space.mappings, mapping);
    }
}

void core_read_notes(struct core *core, Elf_Data *notes, struct core_landmarks *landmarks)
{
    GElf_Nhdr header;
    size_t name, value;
    for (size_t at = 0; (at = gelf_getnote(notes, at, &header, &name, &value));) {
        struct cursor note = cursor_over((const char *)notes->d_buf + value, header.n_descsz);
        if (header.n_type == NT_PRSTATUS)
            read_thread(core, note);
        else if (header.n_type == NT_PRPSINFO)
            read_process(core, note);
        else if (header.n_type == NT_AUXV)
            read_auxiliary_vector(landmarks, note);
        else if (header.n_type == NT_FILE)
            read_files(core, note);
        else if (header.n_type == NT_ARM_TLS && core->threads)
            array_last(core->threads).thread_pointer = cursor_u64(&note);
    }
}
