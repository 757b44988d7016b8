/* Variables, by their names: those of frames, running or not, and those of closures. */
#include "base/array.h"
#include "base/util.h"
#include "cpython/code.h"
#include "heap/walk/walk.h"
#include "snapshot.h"

#define SLOTS_MOST 65536
#define FRAMES_MOST (1 << 20)
#define CODE_COST 256
#define SLOT_IS_FREE 0x80 /* in co_localspluskinds */
#define TAG_BORROWED 1
#define TAG_INTEGER 3
/* Stands for a type where a function's step is taken, so that a recursion folds. */
#define SOURCE_FRAME 0xffffff

static void add_names(struct heap_walk *walk, step_id **names, uint64_t code, uint16_t field)
{
    uint64_t tuple = field == FIELD_ABSENT ? 0 : walk_word(walk, code + field);
    uint64_t count = tuple ? walk_word(walk, tuple + walk->layout->walk.object_size) : 0;
    for (uint64_t i = 0; i < MIN(count, SLOTS_MOST) && walk_spend(walk, WORD); i++) {
        uint64_t name = walk_word(walk, tuple + walk->layout->object.tuple_items + i * WORD);
        array_push(*names, walk_name(walk, name));
    }
}

static struct walked_code *read_variables(struct heap_walk *walk, uint64_t code)
{
    const struct code_layout *layout = &walk->layout->code;
    AUTO_ARRAY step_id *names = NULL;
    add_names(walk, &names, code, layout->local_names);
    add_names(walk, &names, code, layout->cell_names);
    size_t bound = array_length(names);
    add_names(walk, &names, code, layout->free_names);
    if (layout->local_kinds != FIELD_ABSENT) {
        uint64_t kinds =
            walk_word(walk, code + layout->local_kinds) + walk->layout->walk.bytes_data;
        while (bound > 0 && walk_byte(walk, kinds + bound - 1) & SLOT_IS_FREE)
            bound--;
    }
    struct walked_code *facts = xcalloc(1, sizeof(*facts) + array_length(names) * sizeof(*names));
    facts->slot_count = array_length(names);
    facts->free_count = facts->slot_count - bound;
    for (size_t i = 0; i < facts->slot_count; i++)
        facts->names[i] = names[i];
    return facts;
}

static struct walked_code *learn_code(struct heap_walk *walk, uint64_t address, uint64_t globals)
{
    struct py_code code = {0};
    if (!walk_spend(walk, CODE_COST) ||
        !py_code_read(&code, walk->runtime, &walk->bulk->memory, address))
        return NULL;
    walk_spend(walk, code.line_table_size / WORD);
    struct walked_code *facts = read_variables(walk, address);
    const uint64_t *index = map_find(&walk->module_dicts, globals);
    const char *module = index ? walk->modules[*index].name : "";
    AUTO_FREE char *name = names_cut(code.qualname);
    facts->step =
        trie_step(&walk->trie, STEP_FUNCTION, " %s%s%s()", module, index ? "." : "", name);
    facts->is_own = (index ? walk->modules[*index].home : path_home(code.filename)) == HOME_OUTSIDE;
    facts->is_generator = code.is_generator;
    py_code_deinit(&code);
    map_put_pointer(&walk->codes, address, facts);
    return facts;
}

static const struct walked_code *code_at(struct heap_walk *walk, uint64_t address, uint64_t globals)
{
    if (!is_address(address))
        return NULL;
    return map_get_pointer(&walk->codes, address) ?: learn_code(walk, address, globals);
}

static uint64_t code_address(struct heap_walk *walk, uint64_t frame)
{
    const struct walk_layout *layout = &walk->layout->walk;
    return walk_word(walk, frame + layout->frame_code) & ~(uint64_t)layout->reference_tags;
}

const struct walked_code *frame_code(struct heap_walk *walk, uint64_t frame)
{
    return code_at(walk, code_address(walk, frame),
                   walk_word(walk, frame + walk->places.frame_globals));
}

uint64_t frame_slots_size(struct heap_walk *walk, uint64_t frame)
{
    uint8_t code[CODE_READ_MAX];
    if (!bulk_read(walk->bulk, code_address(walk, frame), code, walk->layout->walk.code_read_size))
        return 0;
    uint64_t size =
        py_code_frame_words(walk->layout, code) * WORD - walk->layout->walk.frame_locals;
    return size <= SLOTS_MOST * WORD ? size : 0;
}

static void follow_slot(struct heap_walk *walk, const struct edge *from, step_id step,
                        uint64_t address, unsigned flags)
{
    uint64_t word = walk_word(walk, address), tag = word & walk->layout->walk.reference_tags;
    if (tag != TAG_INTEGER)
        walk_follow(walk, from, step, word - tag,
                    tag & TAG_BORROWED ? flags & ~EDGE_OWNING : flags);
}

static struct edge enter(struct heap_walk *walk, const struct edge *from,
                         const struct walked_code *code)
{
    uint32_t path = trie_child(&walk->trie, from->path, code->step, SOURCE_FRAME);
    if (walk->trie.nodes[path].depth == 2 && code->is_own)
        walk->trie.nodes[path].is_own_code = true;
    return (struct edge){.path = path};
}

/* Where the value stack of a frame that is not running ends. */
static uint64_t stack_end(struct heap_walk *walk, uint64_t frame)
{
    const struct py_layout *layout = walk->layout;
    uint64_t top = walk_word(walk, frame + layout->coroutine.stack_top);
    if (layout->minor < 10 || layout->minor >= 14)
        return top;
    uint64_t first = layout->minor == 10 ? walk_word(walk, frame + layout->coroutine.stack_first)
                                         : frame + layout->walk.frame_locals;
    return first + (int32_t)top * (int64_t)WORD;
}

/* Its globals, its function, its code, and the dict that locals() has made. */
static void follow_specials(struct heap_walk *walk, const struct edge *from, uint64_t frame)
{
    const struct walk_layout *layout = &walk->layout->walk;
    uint64_t globals = walk_word(walk, frame + walk->places.frame_globals);
    if (walk_wants(walk, globals, 0))
        walk_follow(walk, from, trie_step(&walk->trie, STEP_ATTRIBUTE, ".__globals__"), globals,
                    EDGE_DICT | EDGE_GLOBALS);
    bool is_object = layout->frame_style == FRAMES_ON_HEAP;
    uint64_t end = is_object ? walk->places.frame_globals + 2 * WORD : layout->frame_position;
    for (uint64_t at = is_object ? layout->frame_code : 0; at < end; at += WORD)
        if (at != layout->frame_previous)
            follow_slot(walk, from, 0, frame + at, EDGE_PART);
}

static void follow_frame(struct heap_walk *walk, const struct edge *from, uint64_t frame,
                         unsigned flags)
{
    const struct walked_code *code = frame_code(walk, frame);
    if (!code || !walk_spend(walk, code->slot_count))
        return;
    struct edge inside = enter(walk, from, code);
    uint64_t slot = frame + walk->layout->walk.frame_locals;
    for (uint32_t i = 0; i < code->slot_count; i++, slot += WORD)
        follow_slot(walk, &inside, code->names[i], slot, flags);
    uint64_t end = flags & EDGE_OWNING ? stack_end(walk, frame) : 0;
    for (; slot < end && end - slot <= SLOTS_MOST * WORD && walk_spend(walk, 1); slot += WORD)
        follow_slot(walk, &inside, 0, slot, EDGE_UNNAMED);
    follow_specials(walk, &inside, frame);
}

void frame_follow_running(struct heap_walk *walk, const struct edge *from, uint64_t frame)
{
    if (walk->layout->walk.frame_style == FRAMES_ON_HEAP)
        walk_follow(walk, from, 0, frame, EDGE_ENTITLED);
    else
        follow_frame(walk, from, frame, 0);
}

void frame_guess_stack(struct heap_walk *walk, const struct edge *from, uint64_t frame)
{
    const struct walk_layout *layout = &walk->layout->walk;
    const struct walked_code *code = frame_code(walk, frame);
    if (!code)
        return;
    struct edge inside = enter(walk, from, code);
    uint64_t count = layout->frame_style == FRAMES_ON_HEAP
                         ? walk_word(walk, frame + layout->object_size)
                         : frame_slots_size(walk, frame) / WORD;
    for (uint64_t i = code->slot_count; i < MIN(count, SLOTS_MOST) && walk_spend(walk, 1); i++)
        follow_slot(walk, &inside, walk->trie.stack, frame + layout->frame_locals + i * WORD, 0);
}

static uint8_t owner_of(struct heap_walk *walk, uint64_t frame)
{
    uint16_t owner = walk->layout->walk.frame_owner;
    return owner == FIELD_ABSENT ? OWNER_FRAME_OBJECT : walk_byte(walk, frame + owner);
}

/* The outermost first. A chain that runs in a circle ends where it meets a frame that was noted. */
static uint64_t *list_chain(struct heap_walk *walk, uint64_t frame)
{
    uint64_t *frames = NULL, noted = 0;
    for (size_t seen = 1; is_address(frame) && frame != noted && seen <= FRAMES_MOST; seen++) {
        if (!walk_spend(walk, 1))
            break;
        if (owner_of(walk, frame) < OWNER_SHIM)
            array_push(frames, frame);
        noted = powerof2(seen) ? frame : noted;
        frame = walk_word(walk, frame + walk->layout->walk.frame_previous);
    }
    for (size_t low = 0, high = array_length(frames); low + 1 < high; low++, high--) {
        uint64_t inner = frames[low];
        frames[low] = frames[high - 1];
        frames[high - 1] = inner;
    }
    return frames;
}

uint64_t *frames_of_thread(struct heap_walk *walk, uint64_t state)
{
    const struct walk_layout *layout = &walk->layout->walk;
    if (layout->frame_style != FRAMES_BY_CFRAME)
        return list_chain(walk, walk_word(walk, state + layout->thread_frame));
    uint64_t cframe = walk_word(walk, state + layout->thread_cframe);
    return list_chain(walk, walk_word(walk, cframe + layout->cframe_current));
}

/* A frame that a thread runs is left to that thread. Only a guess leads to a greenlet's. */
static void follow_frame_object(struct heap_walk *walk, const struct edge *from)
{
    if (walk->places.frame_data == FIELD_ABSENT) {
        follow_frame(walk, from, from->object, from->flags & EDGE_OWNING);
        return;
    }
    uint64_t frame = walk_word(walk, from->object + walk->places.frame_data);
    if (owner_of(walk, frame) == OWNER_FRAME_OBJECT) {
        follow_frame(walk, from, frame, EDGE_OWNING);
    } else if (from->flags & EDGE_UNNAMED && from->source) {
        AUTO_ARRAY uint64_t *frames = list_chain(walk, frame);
        array_each(each, frames)
            follow_frame(walk, from, *each, 0);
    }
}

/* Also while it runs, so that its variables have one path whether it does or not. */
static void follow_generator(struct heap_walk *walk, const struct edge *from)
{
    const struct py_asyncio_layout *layout = &walk->places.core;
    if (walk->places.frame_data == FIELD_ABSENT)
        return;
    int8_t state = (int8_t)walk_byte(walk, from->object + layout->generator_state);
    if (state < layout->state_finished)
        follow_frame(walk, from, from->object + walk->layout->coroutine.frame,
                     state == layout->state_running ? 0 : EDGE_OWNING);
}

static void follow_closure(struct heap_walk *walk, const struct walked_object *holder)
{
    const struct py_asyncio_layout *layout = &walk->places.core;
    uint64_t function = holder->edge.object;
    uint64_t cells = walk_word(walk, function + layout->function_closure);
    const struct walked_code *code =
        cells ? code_at(walk, walk_word(walk, function + layout->function_code),
                        walk_word(walk, function + walk->places.function_globals))
              : NULL;
    if (!code || !walk_spend(walk, code->free_count))
        return;
    struct edge inside = {
        .path = trie_child(&walk->trie, holder->edge.path, walk->trie.closure, holder->type->row)};
    for (uint32_t i = 0; i < code->free_count; i++)
        walk_follow(walk, &inside, code->names[code->slot_count - code->free_count + i],
                    walk_word(walk, cells + walk->layout->object.tuple_items + i * WORD), 0);
}

void frames_follow(struct heap_walk *walk, const struct walked_object *holder)
{
    if (holder->type->kind == PY_KIND_FUNCTION)
        follow_closure(walk, holder);
    else if (holder->type->kind == PY_KIND_GENERATOR)
        follow_generator(walk, &holder->edge);
    else
        follow_frame_object(walk, &holder->edge);
}
