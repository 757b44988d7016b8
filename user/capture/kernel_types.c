/* This walks the kernel's BTF in place, because libbpf copies and indexes all of it. Loading the
 * sampler takes 15 ms more CPU when libbpf 1.1 parses the file for this code, and 20 ms more when
 * it relocates against all of it. No build step can do it, since the types are those of the running
 * kernel. */
#include "capture/kernel.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"

/* Every struct in vmlinux/ that the programs reach through a pointer. The first few find a task. */
#define TASK_ROOTS 5
static const char *const roots[] = {
    "task_struct",   "pid",    "upid",         "pid_namespace", "xa_node", "mm_struct",
    "signal_struct", "file",   "inode",        "super_block",   "pt_regs", "cgroup",
    "cgroup_root",   "cfs_rq", "files_struct", "fdtable",       "dentry",  "mount",
    "socket",        "sock",   "unix_sock",    "unix_address",
};

#define INDEX_STEP 16
#define READ_AHEAD (2 * KIB)
#define BATCH_LENGTH 32

struct extraction {
    const char *types;
    uint32_t *offsets; /* of one in INDEX_STEP of the kernel's types: a full index is 140 pages */
    uint32_t count;    /* the next id: types are indexed only as far as they are needed */
    struct cursor unread;
    const char *strings;
    size_t strings_size;
    struct btf *small;
    struct map copies; /* the kernel's id -> ours */
};

/* -1 for a kind that is newer than this code. */
static long trailer_size(const struct btf_type *type)
{
    static const struct {
        uint8_t fixed, each;
    } sizes[] = {
        [BTF_KIND_INT] = {4, 0},        [BTF_KIND_ARRAY] = {12, 0},   [BTF_KIND_STRUCT] = {0, 12},
        [BTF_KIND_UNION] = {0, 12},     [BTF_KIND_ENUM] = {0, 8},     [BTF_KIND_VAR] = {4, 0},
        [BTF_KIND_FUNC_PROTO] = {0, 8}, [BTF_KIND_DATASEC] = {0, 12}, [BTF_KIND_DECL_TAG] = {4, 0},
        [BTF_KIND_ENUM64] = {0, 12},
    };
    unsigned kind = btf_kind(type);
    return kind < COUNT_OF(sizes) ? sizes[kind].fixed + sizes[kind].each * btf_vlen(type) : -1;
}

/* NULL at the end, or at a type that makes no sense. */
static inline const struct btf_type *index_next(struct extraction *from)
{
    const struct btf_type *type = cursor_take(&from->unread, sizeof(*type));
    if (!type || !cursor_take(&from->unread, trailer_size(type))) {
        from->unread = cursor_over(from->types, 0);
        return NULL;
    }
    __builtin_prefetch((const void *)((uintptr_t)type + READ_AHEAD));
    if ((from->count - 1) % INDEX_STEP == 0)
        from->offsets[(from->count - 1) / INDEX_STEP] = (const char *)type - from->types;
    from->count++;
    return type;
}

static const struct btf_type *type_at(struct extraction *from, uint32_t id)
{
    while (id >= from->count && index_next(from))
        continue;
    if (!id || id >= from->count)
        return NULL;
    const char *at = from->types + from->offsets[(id - 1) / INDEX_STEP];
    for (uint32_t left = (id - 1) % INDEX_STEP; left; left--)
        at += sizeof(struct btf_type) + trailer_size((const struct btf_type *)at);
    return (const struct btf_type *)at;
}

static const char *name_at(const struct extraction *from, uint32_t offset)
{
    return offset < from->strings_size ? from->strings + offset : "";
}

static int copy_type(struct extraction *from, uint32_t id);

/* A struct's fields must follow it at once, so their types are copied first. */
static int copy_composite(struct extraction *from, const struct btf_type *type)
{
    const struct btf_member *members = btf_members(type);
    for (int i = 0; i < btf_vlen(type); i++)
        if (copy_type(from, members[i].type) < 0)
            return -1;
    int id = (btf_is_union(type) ? btf__add_union : btf__add_struct)(
        from->small, name_at(from, type->name_off), type->size);
    for (int i = 0; id > 0 && i < btf_vlen(type); i++)
        if (btf__add_field(from->small, name_at(from, members[i].name_off),
                           copy_type(from, members[i].type), btf_member_bit_offset(type, i),
                           btf_member_bitfield_size(type, i)))
            return -1;
    return id;
}

/* Only layouts matter: a pointer is to nothing, an enum is an integer, and qualifiers go. */
static int copy_new_type(struct extraction *from, const struct btf_type *type)
{
    if (btf_is_composite(type))
        return copy_composite(from, type);
    if (btf_is_ptr(type))
        return btf__add_ptr(from->small, 0);
    if (btf_is_int(type) || btf_is_any_enum(type) || btf_is_float(type))
        return btf__add_int(from->small, "int", type->size,
                            btf_is_int(type) ? btf_int_encoding(type) : 0);
    if (!btf_is_array(type))
        return btf_is_mod(type) || btf_is_typedef(type) ? copy_type(from, type->type) : -1;
    int element = copy_type(from, btf_array(type)->type);
    int index = copy_type(from, btf_array(type)->index_type);
    return btf__add_array(from->small, index, element, btf_array(type)->nelems);
}

static int copy_type(struct extraction *from, uint32_t id)
{
    const uint64_t *copied = map_find(&from->copies, id);
    if (copied)
        return (int)*copied;
    const struct btf_type *type = type_at(from, id);
    map_put(&from->copies, id, -1); /* in case it contains itself */
    int copy = type ? copy_new_type(from, type) : -1;
    map_put(&from->copies, id, copy);
    return copy;
}

/* Structs whose names are on their way from memory. Waiting for each would double the time. */
struct named_batch {
    const char *names[BATCH_LENGTH];
    uint32_t ids[BATCH_LENGTH];
    size_t count;
    uint32_t root_ids[COUNT_OF(roots)];
    size_t root_count, missing;
};

static void note_roots(struct named_batch *batch)
{
    for (size_t at = 0; at < batch->count; at++) {
        const char *name = batch->names[at];
        for (size_t i = 0; i < batch->root_count; i++) {
            if (name[0] == roots[i][0] && name[1] == roots[i][1] && !batch->root_ids[i] &&
                text_equal(name, roots[i])) {
                batch->root_ids[i] = batch->ids[at];
                batch->missing--;
            }
        }
    }
    batch->count = 0;
}

static void note_struct(struct named_batch *batch, const char *name, uint32_t id)
{
    if (batch->count == BATCH_LENGTH)
        note_roots(batch);
    __builtin_prefetch(name);
    batch->names[batch->count] = name;
    batch->ids[batch->count++] = id;
}

/* There are over 100,000 types, so this loop is a good part of starting up. */
static bool find_roots(struct extraction *from, struct named_batch *batch)
{
    for (const struct btf_type *type; batch->missing && (type = index_next(from));) {
        if (btf_is_struct(type))
            note_struct(batch, name_at(from, type->name_off), from->count - 1);
    }
    note_roots(batch);
    return !batch->missing;
}

static bool copy_roots(struct extraction *from, size_t root_count)
{
    struct named_batch batch = {.root_count = root_count, .missing = root_count};
    if (!find_roots(from, &batch))
        return false;
    for (size_t i = 0; i < root_count; i++)
        if (copy_type(from, batch.root_ids[i]) < 0)
            return false;
    return true;
}

static int save(const struct btf *btf)
{
    uint32_t size;
    const void *bytes = btf__raw_data(btf, &size);
    AUTO_CLOSE int fd = memfd_create("pybpf-btf", MFD_CLOEXEC);
    return fd >= 0 && bytes && !write_fully(fd, bytes, size) ? take_fd(&fd) : -1;
}

static bool has_sound_header(const char *bytes, size_t size)
{
    const struct btf_header *header = (const struct btf_header *)bytes;
    if (size < sizeof(*header) || header->magic != BTF_MAGIC)
        return false;
    uint64_t types = (uint64_t)header->hdr_len + header->type_off;
    uint64_t strings_end = (uint64_t)header->hdr_len + header->str_off + header->str_len;
    return types % sizeof(uint32_t) == 0 && types + header->type_len <= size && header->str_len &&
           strings_end <= size && bytes[strings_end - 1] == '\0';
}

static int extract(const char *bytes, size_t size, size_t root_count)
{
    if (!has_sound_header(bytes, size))
        return -1;
    const struct btf_header *header = (const struct btf_header *)bytes;
    struct extraction from = {
        .types = bytes + header->hdr_len + header->type_off,
        .strings = bytes + header->hdr_len + header->str_off,
        .strings_size = header->str_len,
        .small = btf__new_empty(),
        .count = 1,
    };
    from.unread = cursor_over(from.types, header->type_len);
    from.offsets =
        xcalloc(header->type_len / sizeof(struct btf_type) / INDEX_STEP + 1, sizeof(*from.offsets));
    bool copied = from.small && !btf__set_pointer_size(from.small, sizeof(void *)) &&
                  btf__add_int(from.small, "long", sizeof(long), BTF_INT_SIGNED) > 0 &&
                  copy_roots(&from, root_count);
    int fd = copied ? save(from.small) : -1;
    btf__free(from.small);
    map_free(&from.copies);
    free(from.offsets);
    return fd;
}

/* Linux lets the file be mapped from 6.16. */
static int extract_by_reading(int fd, size_t size, size_t root_count)
{
    AUTO_FREE char *bytes = xrealloc(NULL, size);
    size_t used = 0;
    for (ssize_t got; used < size && (got = read(fd, bytes + used, size - used)) > 0;)
        used += got;
    return extract(bytes, used, root_count);
}

bool kernel_types_have_field(int types, const char *name, const char *field)
{
    AUTO_FREE char *path = types < 0 ? xstrdup(KERNEL_BTF) : xasprintf("/proc/self/fd/%d", types);
    struct btf *btf = btf__parse_raw(path);
    int id = btf ? btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT) : -1;
    const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;
    bool has = false;
    for (int i = 0; type && i < btf_vlen(type); i++)
        has |= text_equal(btf__name_by_offset(btf, btf_members(type)[i].name_off), field);
    btf__free(btf);
    return has;
}

static int extract_from_kernel(size_t root_count)
{
    AUTO_CLOSE int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return -1;
    char *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapped == MAP_FAILED)
        return extract_by_reading(fd, status.st_size, root_count);
    int small = extract(mapped, status.st_size, root_count);
    munmap(mapped, status.st_size);
    return small;
}

int kernel_types_extract(void)
{
    return extract_from_kernel(COUNT_OF(roots));
}

int kernel_types_extract_tasks(void)
{
    return extract_from_kernel(TASK_ROOTS);
}
