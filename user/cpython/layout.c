/* Fills a layout from the generated table and from what an interpreter publishes. */
#include "cpython/layout.h"

#include "base/util.h"

#if defined(__x86_64__)
#define TABLE "cpython/layouts/x86_64.inc"
#elif defined(__aarch64__)
#define TABLE "cpython/layouts/aarch64.inc"
#else
#error "no CPython layouts for this architecture: see docs/cpython.md"
#endif

#define NO FIELD_ABSENT
#define AT(member) offsetof(struct py_layout, member)

#define FIELD(member, ...)
#define PUBLISHED(member, ...)
#include TABLE /* for BUILD_COUNT */
#undef FIELD

/* Every value fits 16 bits, so it can go into the low half of a wider member. */
struct row {
    uint16_t member;
    uint16_t by_build[BUILD_COUNT];
};

static const struct row FIELDS[] = {
#define FIELD(member, ...) {AT(member), {__VA_ARGS__}},
#include TABLE
#undef FIELD
#undef PUBLISHED
};

static const struct row PUBLISHED_AT[] = {
#define FIELD(member, ...)
#define PUBLISHED(member, ...) {AT(member), {__VA_ARGS__}},
#include TABLE
};

/* What no interpreter publishes is taken to keep its distance from a neighbour that it does. */
static const struct {
    uint16_t member;
    uint16_t neighbour;
} FOLLOWERS[] = {
    {AT(walk.interp_stopper), AT(interp.own_gil)},
    {AT(walk.thread_top), AT(walk.thread_chunk)},
    {AT(walk.thread_executor), AT(walk.thread_chunk)},
    {AT(walk.thread_context), AT(walk.thread_chunk)},
    {AT(walk.thread_running_task), AT(thread.size)},
    {AT(walk.code_executors), AT(walk.code_lines)},
    {AT(walk.thread_holds_gil), AT(walk.thread_active)},
    {AT(walk.code_version), AT(walk.code_first_line)},
    {AT(code.frame_words), AT(walk.code_first_line)},
    {AT(code.flags), AT(code.arguments)},
    {AT(code.keyword_arguments), AT(code.arguments)},
    {AT(code.first_traceable), AT(walk.code_bytecode)},
    {AT(code.basic_size), AT(walk.code_bytecode)},
    {AT(text.compact_data), AT(walk.text_ascii_data)},
    {AT(text.data_pointer), AT(walk.text_ascii_data)},
};

static uint16_t member_get(const struct py_layout *layout, size_t member)
{
    uint16_t value;
    memcpy(&value, (const char *)layout + member, sizeof(value));
    return value;
}

static void member_set(struct py_layout *layout, size_t member, uint16_t value)
{
    memcpy((char *)layout + member, &value, sizeof(value));
}

static struct py_layout layout_of_build(size_t build)
{
    struct py_layout layout = {0};
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++)
        member_set(&layout, FIELDS[i].member, FIELDS[i].by_build[build]);
    return layout;
}

/* A debug build follows its release build, and is in the table only where the two differ. */
static int find_build(unsigned major, unsigned minor, bool free_threaded, bool debug)
{
    int found = -1;
    for (int build = 0; build < BUILD_COUNT; build++) {
        struct py_layout layout = layout_of_build(build);
        if (layout.major == major && layout.minor == minor &&
            layout.free_threaded == free_threaded && layout.debug <= debug)
            found = build;
    }
    return found;
}

/* Where the last of these fields would end if it were a word. */
#define END_OF(...)                                                                                \
    end_of((const uint16_t[]){__VA_ARGS__}, COUNT_OF(((const uint16_t[]){__VA_ARGS__})))

static uint16_t end_of(const uint16_t *offsets, size_t count)
{
    size_t end = 0;
    for (size_t i = 0; i < count; i++) {
        if (offsets[i] != FIELD_ABSENT)
            end = MAX(end, offsets[i] + 8U);
    }
    return MIN(end, UINT16_MAX);
}

static void share_with_copy_programs(struct py_layout *layout)
{
    struct walk_layout *walk = &layout->walk;
    walk->version = layout->major * 100 + layout->minor;
    walk->interp_modules = layout->interp.modules;
    walk->code = layout->code;
    walk->object = layout->object;
    walk->type = layout->type;
    walk->dict = layout->dict;
    walk->keys = layout->keys;
    walk->coroutine = layout->coroutine;
}

static void derive(struct py_layout *layout)
{
    struct walk_layout *walk = &layout->walk;
    share_with_copy_programs(layout);
    if (walk->frame_owner == FIELD_ABSENT)
        walk->frame_style = FRAMES_ON_HEAP;
    else
        walk->frame_style = walk->thread_frame == FIELD_ABSENT ? FRAMES_BY_CFRAME : FRAMES_DIRECT;
    if (walk->thread_active == FIELD_ABSENT)
        walk->active_mask = walk->holds_gil_mask = 0;
    walk->interp_gc_collecting = layout->interp.gc == FIELD_ABSENT
                                     ? FIELD_ABSENT
                                     : layout->interp.gc + layout->interp.gc_collecting;
    walk->interp_id = walk->frame_style == FRAMES_DIRECT ? layout->interp.id : FIELD_ABSENT;
    walk->text_wide_data = layout->text.compact_data;
    walk->text_kind_shift =
        layout->text.state == FIELD_ABSENT ? 2 : __builtin_ctz(layout->text.kind_unit);
    walk->thread_read_size =
        END_OF(walk->thread_next, walk->thread_interp, walk->thread_id, walk->thread_frame,
               walk->thread_cframe, walk->thread_chunk, walk->thread_top, walk->thread_base_frame,
               walk->thread_holds_gil, walk->thread_active, walk->thread_executor,
               layout->thread.native_id);
    walk->frame_read_size = END_OF(walk->frame_previous, walk->frame_code, walk->frame_position,
                                   walk->frame_owner, walk->frame_is_entry, walk->frame_tlbc_index,
                                   walk->frame_stack_top, walk->frame_depth);
    walk->code_read_size = END_OF(
        walk->object_type, walk->object_size, walk->code_name, walk->code_qualname,
        walk->code_filename, walk->code_lines, walk->code_first_line, walk->code_version,
        walk->code_tlbc, walk->code_executors, layout->code.flags, layout->code.arguments,
        layout->code.keyword_arguments, layout->code.first_traceable, layout->code.local_names,
        layout->code.local_kinds, layout->code.cell_names, layout->code.free_names,
        layout->code.frame_words, layout->code.local_count, layout->code.stack_size);
}

bool py_layout_load(struct py_layout *layout, const struct py_version *version, struct error *err)
{
    int build = find_build(version->major, version->minor, version->free_threaded, version->debug);
    if (build < 0) {
        struct py_layout newest = layout_of_build(BUILD_COUNT - 1);
        error_set(err, "CPython %s is not supported", version->text);
        if (py_since(version, newest.minor))
            return error_remedy(err,
                                "upgrade pybpf, or add that build as docs/cpython.md explains");
        return error_remedy(err, "use CPython 2.7, or one from 3.6 to 3.%u", newest.minor);
    }
    *layout = layout_of_build(build);
    derive(layout);
    return true;
}

static bool take_published(struct py_layout *layout, const struct py_published *published)
{
    int build = find_build(layout->major, layout->minor, layout->free_threaded, layout->debug);
    for (size_t i = 0; i < COUNT_OF(PUBLISHED_AT); i++) {
        const struct row *row = &PUBLISHED_AT[i];
        if (row->by_build[build] == FIELD_ABSENT)
            continue;
        uint64_t value;
        memcpy(&value, (const char *)published + row->by_build[build], sizeof(value));
        if (row->member == AT(interp.words) || row->member == AT(runtime.words))
            value /= sizeof(uint64_t);
        if (value >= FIELD_ABSENT)
            return false;
        member_set(layout, row->member, value);
    }
    return true;
}

static bool move_followers(struct py_layout *layout, const struct py_layout *before)
{
    for (size_t i = 0; i < COUNT_OF(FOLLOWERS); i++) {
        int value = member_get(before, FOLLOWERS[i].member);
        if (value == FIELD_ABSENT)
            continue;
        value += member_get(layout, FOLLOWERS[i].neighbour);
        value -= member_get(before, FOLLOWERS[i].neighbour);
        if (value < 0 || value >= FIELD_ABSENT)
            return false;
        member_set(layout, FOLLOWERS[i].member, value);
    }
    return true;
}

bool py_layout_adopt(struct py_layout *layout, const struct py_published *published,
                     struct error *err)
{
    struct py_layout adopted = *layout;
    bool sensible = take_published(&adopted, published) && move_followers(&adopted, layout);
    derive(&adopted);
    if (!sensible || adopted.walk.thread_read_size > THREAD_READ_MAX ||
        adopted.walk.frame_read_size > FRAME_READ_MAX ||
        adopted.walk.code_read_size > CODE_READ_MAX) {
        error_set(err, "the offsets that this build of CPython %u.%u publishes are out of range",
                  layout->major, layout->minor);
        return error_remedy(err, "use a final release of CPython, or upgrade pybpf");
    }
    *layout = adopted;
    return true;
}
