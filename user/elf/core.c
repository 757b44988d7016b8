/* Reads a core's notes and segments, and the mapped files for the pages that it leaves out. */
#include "elf/core.h"

#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <sys/procfs.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/cpu.h"
#include "proc/lookup.h"
#include "proc/task_stat.h"

#define SEGMENTS_MAX MIB
#define NOTES_MAX (512 * MIB)
#define HEADER_PAGE_SIZE (4 * KIB)
#define FILE_RANGE_SIZE (3 * sizeof(uint64_t))

struct core_file {
    struct core core;
    struct memory memory;
    char *path;
    int fd;
    struct stat status;
    uint64_t whole_size;
    Elf64_Phdr *loads; /* array, by address */
    uint64_t vdso;
    uint64_t entry; /* of the executable */
    /* The mapped file that was read last. */
    uint64_t recent_inode;
    int recent_fd;
};

static struct core_file *file_of(struct space *space)
{
    return CONTAINER_OF(space, struct core_file, core.space);
}

static bool read_exactly(int fd, uint64_t offset, void *buffer, size_t size)
{
    return pread(fd, buffer, size, offset) == (ssize_t)size;
}

static int compare_address_to_load(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const Elf64_Phdr *load = item;
    return address < load->p_vaddr ? -1 : address - load->p_vaddr >= load->p_memsz;
}

static const Elf64_Phdr *load_at(const struct core_file *file, uint64_t address)
{
    if (!file->loads)
        return NULL;
    return bsearch(&address, file->loads, array_length(file->loads), sizeof(*file->loads),
                   compare_address_to_load);
}

/* Whoever owns the core could have written any path into it, so use their rights. */
static int core_open_path(struct space *space, const char *path)
{
    const struct stat *owner = &file_of(space)->status;
    struct credentials user = {owner->st_uid, owner->st_gid, .reads_any_file = owner->st_uid == 0};
    AUTO_CLOSE int root = open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    return lookup_open(root, path, &user);
}

/* The first page of the mapped ELF file, with its headers and build id, where the core has it. */
static bool read_header_page(struct core_file *file, const struct mapping *mapping, char *page)
{
    while (mapping->offset && mapping > file->core.space.mappings &&
           mapping_same_file(mapping - 1, mapping))
        mapping--;
    const Elf64_Phdr *load = load_at(file, mapping->start);
    return !mapping->offset && !mapping->writable && load && load->p_vaddr == mapping->start &&
           load->p_filesz >= HEADER_PAGE_SIZE &&
           read_exactly(file->fd, load->p_offset, page, HEADER_PAGE_SIZE) &&
           memcmp(page, ELFMAG, SELFMAG) == 0;
}

/* ESTALE says that another file is at that path now. */
static int core_open_mapped(struct space *space, const struct mapping *mapping)
{
    AUTO_CLOSE int fd = mapping->inode ? core_open_path(space, mapping->path) : -1;
    char then[HEADER_PAGE_SIZE];
    char now[HEADER_PAGE_SIZE] = {0};
    if (fd < 0)
        return -1;
    bool same = !mapping->deleted;
    if (read_header_page(file_of(space), mapping, then))
        same = pread(fd, now, sizeof(now), 0) > 0 && memcmp(then, now, sizeof(now)) == 0;
    errno = ESTALE;
    return same ? take_fd(&fd) : -1;
}

/* Gives how many bytes it read: it stops at the end of a segment or mapping. */
static size_t read_part(struct core_file *file, uint64_t address, void *buffer, size_t size)
{
    const Elf64_Phdr *load = load_at(file, address);
    if (load && address - load->p_vaddr < load->p_filesz) {
        uint64_t within = address - load->p_vaddr;
        size = MIN(size, load->p_filesz - within);
        return read_exactly(file->fd, load->p_offset + within, buffer, size) ? size : 0;
    }
    const struct mapping *mapping = space_mapping_at(&file->core.space, address);
    if (!mapping || !mapping->inode)
        return 0;
    if (file->recent_inode != mapping->inode) {
        cleanup_close(&file->recent_fd);
        file->recent_fd = core_open_mapped(&file->core.space, mapping);
        file->recent_inode = mapping->inode;
    }
    size = MIN(size, mapping->end - address);
    uint64_t offset = mapping->offset + (address - mapping->start);
    return read_exactly(file->recent_fd, offset, buffer, size) ? size : 0;
}

static bool core_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct core_file *file = CONTAINER_OF(memory, struct core_file, memory);
    for (size_t done = 0, part; done < size; done += part) {
        part = read_part(file, address + done, (char *)buffer + done, size - done);
        if (!part) {
            errno = EFAULT;
            return false;
        }
    }
    return true;
}

static bool core_refresh(UNUSED struct space *space, UNUSED struct error *err)
{
    return true;
}

static bool open_file(struct core_file *file, struct error *err)
{
    Elf64_Ehdr header;
    file->fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0 || fstat(file->fd, &file->status) != 0)
        return error_set_errno(err, errno, "cannot open %s", file->path);
    if (!S_ISREG(file->status.st_mode)) {
        error_set(err, "%s is not a regular file", file->path);
        return error_remedy(err, "save the core to a file first");
    }
    if (!read_exactly(file->fd, 0, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        error_set(err, "%s is not an ELF core file", file->path);
        return error_remedy(err, "unpack it if it is compressed, or make one with gcore PID");
    }
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != CPU_ELF_MACHINE) {
        error_set(err, "%s is from another kind of processor", file->path);
        return error_remedy(err, "read it on a machine of that kind");
    }
    if (header.e_type != ET_CORE) {
        error_set(err, "%s is a program or library, not a core file", file->path);
        return error_remedy(err, "make a core with gcore PID");
    }
    return true;
}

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
    array_push(core->threads, (struct core_thread){status.pr_pid, CPU_THREAD_POINTER(&set),
                                                   cpu_registers(&set), cpu_system_call(&set)});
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
    core->is_plain_fork = info.pr_flag & PF_FORKNOEXEC;
    core->space.pid = info.pr_pid;
}

static void read_auxiliary_vector(struct core_file *file, struct cursor note)
{
    for (uint64_t type; (type = cursor_u64(&note)) != AT_NULL;) {
        uint64_t value = cursor_u64(&note);
        if (type == AT_SYSINFO_EHDR)
            file->vdso = value;
        else if (type == AT_ENTRY)
            file->entry = value;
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

/* Linux and gdb write these. The new mappings have neither permissions nor order yet. */
static void read_notes(struct core_file *file, Elf_Data *notes)
{
    struct core *core = &file->core;
    GElf_Nhdr header;
    size_t name, value;
    for (size_t at = 0; (at = gelf_getnote(notes, at, &header, &name, &value));) {
        struct cursor note = cursor_over((const char *)notes->d_buf + value, header.n_descsz);
        if (header.n_type == NT_PRSTATUS)
            read_thread(core, note);
        else if (header.n_type == NT_PRPSINFO)
            read_process(core, note);
        else if (header.n_type == NT_SIGINFO && array_length(core->threads) == 1)
            take_struct(&note, &core->origin, sizeof(core->origin));
        else if (header.n_type == NT_AUXV)
            read_auxiliary_vector(file, note);
        else if (header.n_type == NT_FILE)
            read_files(core, note);
        else if (header.n_type == NT_ARM_TLS && core->threads)
            array_last(core->threads).thread_pointer = cursor_u64(&note);
    }
}

static void read_note_segment(struct core_file *file, Elf *elf, const Elf64_Phdr *segment)
{
    uint64_t file_size = file->status.st_size;
    if (segment->p_offset >= file_size)
        return;
    size_t size = MIN(MIN(segment->p_filesz, NOTES_MAX), file_size - segment->p_offset);
    Elf_Data *notes = elf_getdata_rawchunk(elf, segment->p_offset, size, ELF_T_NHDR);
    if (notes)
        read_notes(file, notes);
}

static bool read_segments(struct core_file *file, struct error *err)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL);
    size_t count = 0;
    bool seen_notes = false;
    if (elf_getphdrnum(elf, &count) != 0 || count > SEGMENTS_MAX)
        count = 0;
    Elf64_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(elf, i, &segment); i++) {
        file->whole_size = MAX(file->whole_size, segment.p_offset + segment.p_filesz);
        if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > segment.p_vaddr)
            array_push(file->loads, segment);
        if (segment.p_type == PT_NOTE && !seen_notes)
            read_note_segment(file, elf, &segment);
        seen_notes |= segment.p_type == PT_NOTE;
    }
    elf_end(elf);
    if (file->loads)
        return true;
    error_set(err, "%s is cut off or damaged: it lists no memory", file->path);
    return error_remedy(err, "copy it again, or raise `ulimit -c` and make a new one");
}

static int compare_loads(const void *a, const void *b)
{
    const Elf64_Phdr *left = a, *right = b;
    return COMPARE(left->p_vaddr, right->p_vaddr);
}

static int compare_mappings(const void *a, const void *b)
{
    const struct mapping *left = a, *right = b;
    return COMPARE(left->start, right->start);
}

/* The notes give the files, and the segments give anonymous memory and all permissions. */
static void complete_mappings(struct core_file *file)
{
    struct space *space = &file->core.space;
    array_sort(file->loads, compare_loads);
    array_sort(space->mappings, compare_mappings);
    AUTO_ARRAY struct mapping *anonymous = NULL;
    array_each(load, file->loads) {
        if (space_mapping_at(space, load->p_vaddr))
            continue;
        struct mapping mapping = {.start = load->p_vaddr, .end = load->p_vaddr + load->p_memsz};
        mapping_set_path(&mapping, mapping.start == file->vdso ? "[vdso]" : "");
        array_push(anonymous, mapping);
    }
    array_each(mapping, anonymous)
        array_push(space->mappings, *mapping);
    array_sort(space->mappings, compare_mappings);
    array_each(mapping, space->mappings) {
        /* gdb writes no segment for a file's unchanged pages, which may well be code. */
        const Elf64_Phdr *load = load_at(file, mapping->start);
        uint32_t flags = load ? load->p_flags : PF_R | PF_X;
        mapping->writable = flags & PF_W;
        mapping->executable = flags & PF_X;
    }
}

static void check_calls(UNUSED struct core *core)
{
#ifdef CPU_SYSTEM_CALL_INSTRUCTION
    array_each(thread, core->threads) {
        if ((uint32_t)memory_word(core->space.memory, thread->registers.ip) !=
            CPU_SYSTEM_CALL_INSTRUCTION)
            thread->call.number = NO_SYSCALL;
    }
#endif
}

struct core *core_open(const char *path, struct error *err)
{
    struct core_file *file = xcalloc(1, sizeof(*file));
    *file = (struct core_file){
        .core.space = {.memory = &file->memory,
                       .refresh = core_refresh,
                       .open_mapped = core_open_mapped,
                       .open_path = core_open_path},
        .memory.read = core_read,
        .path = xstrdup(path),
        .fd = -1,
        .recent_fd = -1,
    };
    AUTO(core_closep) struct core *core = &file->core;
    if (!open_file(file, err) || !read_segments(file, err))
        return NULL;
    complete_mappings(file);
    check_calls(core);
    const struct mapping *program = space_mapping_at(&core->space, file->entry);
    core->executable = xstrdup(program ? program->path : "");
    if (!core->command_line)
        core->command_line = xstrdup("");
    return TAKE(core);
}

void core_close(struct core *core)
{
    if (!core)
        return;
    struct core_file *file = file_of(&core->space);
    space_deinit(&core->space);
    array_free(core->threads);
    free(core->command_line);
    free(core->executable);
    cleanup_close(&file->fd);
    cleanup_close(&file->recent_fd);
    array_free(file->loads);
    free(file->path);
    free(file);
}

static bool check_binaries(struct core_file *file, struct error *err)
{
    size_t lacking = 0;
    array_each(mapping, file->core.space.mappings) {
        char page[HEADER_PAGE_SIZE];
        if (!mapping->inode || mapping->offset || !read_header_page(file, mapping, page))
            continue;
        AUTO_CLOSE int fd = core_open_mapped(&file->core.space, mapping);
        if (fd >= 0 || lacking++)
            continue;
        if (errno == ESTALE)
            error_set(err, "%s has changed since the core was made", mapping->path);
        else
            error_set_errno(err, errno, "cannot open %s, which the core needs", mapping->path);
    }
    if (lacking > 1)
        error_prefix(err, "%zu binaries are missing or changed", lacking);
    return !lacking || error_remedy(err, "read the core on the host or in the container image "
                                         "where it was made");
}

bool core_check_whole(struct core *core, struct error *err)
{
    struct core_file *file = file_of(&core->space);
    if (file->whole_size <= (uint64_t)file->status.st_size)
        return check_binaries(file, err);
    error_set(err, "%s is truncated: it has %" PRId64 " of its %" PRIu64 " bytes", file->path,
              (int64_t)file->status.st_size, file->whole_size);
    return error_remedy(err, "copy it again, or raise `ulimit -c` and make a new one");
}
