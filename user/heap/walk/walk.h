/* What the files of the walk share. docs/architecture.md explains its order. */
#pragma once

#include "analysis/own_code.h"
#include "cpython/heap_layout.h"
#include "cpython/object.h"
#include "heap/survey.h"
#include "heap/walk/marks.h"
#include "heap/walk/trie.h"

#define WORD sizeof(uint64_t)
#define NAME_LENGTH_MOST 200
/* A container with so many items waits until all that is small has been walked. */
#define LARGE_CONTAINER 1024
#define BATCH_LEAST 32768
#define BATCH_DEPTH_MOST 12
/* A sound heap has each of its words read a few times at most. A corrupt one may have any number
 * of containers that share their items. */
#define READS_PER_WORD 16

enum edge_flag {
    EDGE_OWNING = 1 << 0,   /* surely a counted reference. Any other may lead to anything */
    EDGE_ENTITLED = 1 << 1, /* to an object with MARK_RESERVED */
    EDGE_PART = 1 << 2,     /* its object, and plain data in that, take no step of their own */
    EDGE_UNNAMED = 1 << 3,  /* its step is yet to be named, after the object's type */
    EDGE_DICT = 1 << 4,     /* to a dict of attributes */
    EDGE_GLOBALS = 1 << 5,  /* with that: they may be many */
    EDGE_PER_THREAD = 1 << 6,
};

struct edge {
    uint64_t object;
    uint32_t path;
    uint32_t flags : 8;
    uint32_t source : 24; /* the row of the holder's type */
};

struct field {
    uint32_t offset;
    enum py_link link;
    step_id step;
};

struct walked_type {
    uint64_t address, flags, basic_size, item_size;
    int64_t dict_offset;
    enum py_kind kind;
    uint32_t row;         /* shared by types of one name */
    uint32_t before;      /* the bytes that precede an instance */
    step_id as_step;      /* ".<dict>", once it is needed */
    struct field *fields; /* array */
    bool has_managed_dict;
    bool is_leaf;       /* its instances hold nothing */
    bool is_of_library; /* a class of a module that is not the user's */
    bool is_awaited;    /* it is among the late edges */
};

/* An object that was counted. */
struct walked_object {
    struct edge edge;
    struct walked_type *type;
};

struct large_container {
    struct walked_object holder;
    uint64_t length;
};

struct walked_module {
    const char *name;
    uint64_t address, dict;
    uint32_t path;
    enum file_home home;
};

struct batch {
    struct edge *edges;
    size_t count, capacity;
};

/* The lot of one pass from the roots. */
struct walk_pass {
    struct marks *marks;
    struct marks *first;             /* in a second pass: the marks of the first */
    struct large_container *large;   /* arrays: containers that wait, */
    struct walked_object *held_back; /* instances of libraries' classes, */
    struct edge *late;               /* and classes that their own modules should name */
    struct edge lost; /* to the largest container that went before its items were counted */
    uint64_t lost_items, revisits, retries;
    bool is_in_own_code, takes_classes, is_guessing;
};

struct heap_walk {
    const struct census_request *request;
    const struct py_runtime *runtime;
    const struct py_layout *layout;
    struct py_heap_layout places;
    struct bulk_memory *bulk;
    struct survey *survey;
    struct trie trie;
    struct walk_pass pass;

    struct quick_map types, names;         /* by address: walked_type, and a string's step + 1 */
    struct map codes;                      /* by address: walked_code */
    struct interner rows;                  /* the names of types */
    struct census_sum *sums;               /* array, by row */
    struct walked_module *modules;         /* array */
    struct map module_names, module_dicts; /* by step and by address: an index into that */

    struct batch batches[BATCH_DEPTH_MOST + 2], spare;
    struct batch *filling;
    size_t batch_limit, slice_most;
    uint64_t bytes_met;  /* in either pass */
    unsigned generation; /* how many levels lie between a fresh read and the edges in hand */
    bool is_in_large, may_revisit;

    struct census_sum total;
    uint64_t unread, expected_objects;

    uint64_t work, work_most, next_pulse;
    uint64_t cpu_time, pulsed_at, reported_at, forgot_at;
    bool is_moving; /* the target has run since the look began */
    bool is_stopped;
};

static inline uint64_t walk_word(const struct heap_walk *walk, uint64_t address)
{
    return bulk_word(walk->bulk, address);
}

static inline uint8_t walk_byte(const struct heap_walk *walk, uint64_t address)
{
    const uint8_t *byte = bulk_peek(walk->bulk, address);
    return byte ? *byte : 0;
}

/* pace.c */

/* Takes the survey, which bounds the work. */
void pace_begin(struct heap_walk *walk);
void pace_pulse(struct heap_walk *walk);
bool pace_target_has_run(struct heap_walk *walk);
/* Drops the pages that were read, if the target runs. */
void pace_refresh(struct heap_walk *walk);

/* Counts about so many words as read. False once the walk is to end. */
static inline bool walk_spend(struct heap_walk *walk, uint64_t words)
{
    walk->work += words;
    if (walk->work >= walk->next_pulse)
        pace_pulse(walk);
    return !walk->is_stopped;
}

/* order.c */

void batch_grow(struct batch *batch);
/* Walks the edges that have gathered, if they are many. */
void walk_relieve(struct heap_walk *walk);
/* Walks all that the edges which have gathered lead to. */
void walk_settle(struct heap_walk *walk);
/* Counts the object but follows none of its references. False if it is none, or is counted. */
bool walk_claim(struct heap_walk *walk, struct edge edge, struct walked_object *holder);
/* Follows the references of one that was claimed some time ago. */
void walk_resume(struct heap_walk *walk, const struct walked_object *holder);
/* Counts the items of a large container that was replaced, as by a copy, before its turn. */
void walk_recover(struct heap_walk *walk);
/* Leaves the object to an edge with EDGE_ENTITLED. */
void walk_reserve(struct heap_walk *walk, uint64_t object);

static inline bool is_address(uint64_t word)
{
    return word >= UINT16_MAX && !(word & (UINT64_C(0xff) << 56 | (WORD - 1)));
}

static inline bool walk_wants(struct heap_walk *walk, uint64_t object, unsigned flags)
{
    if (!is_address(object))
        return false;
    unsigned state = marks_get(walk->pass.marks, object) & MARK_STATE;
    if (state == MARK_NONE || (state == MARK_RESERVED && flags & EDGE_ENTITLED))
        return true;
    return state != MARK_CLOSED && flags & EDGE_OWNING && walk->may_revisit;
}

static inline void walk_push(struct heap_walk *walk, struct edge edge)
{
    struct batch *batch = walk->filling;
    if (batch->count == batch->capacity)
        batch_grow(batch);
    batch->edges[batch->count++] = edge;
}

/* Takes a step from the path of `from`. */
static inline void walk_follow(struct heap_walk *walk, const struct edge *from, step_id step,
                               uint64_t object, unsigned flags)
{
    if (walk_wants(walk, object, flags))
        walk_push(walk,
                  (struct edge){object, trie_child(&walk->trie, from->path, step, from->source),
                                flags, from->source});
}

/* types.c */

struct walked_type *types_learn(struct heap_walk *walk, uint64_t address);
void types_free(struct heap_walk *walk);
step_id types_step(struct heap_walk *walk, struct walked_type *type);

/* NULL unless a type is there. */
static inline struct walked_type *walk_type(struct heap_walk *walk, uint64_t address)
{
    return (struct walked_type *)(uintptr_t)quick_map_get(&walk->types, address)
               ?: types_learn(walk, address);
}

/* The type of a live object, or NULL. `*is_sole` tells that it has just one reference. */
static inline struct walked_type *walk_identify(struct heap_walk *walk, uint64_t object,
                                                bool *is_sole)
{
    uint64_t type_at = object + walk->layout->walk.object_type;
    uint64_t count = walk_word(walk, type_at - WORD);
    if (walk->layout->free_threaded) {
        count = ((int64_t)count >> 2) + (walk_word(walk, object + WORD) >> 32);
        if ((int64_t)count <= 0)
            return NULL;
    } else if (!(uint32_t)count || (uint16_t)(count >> 32)) { /* as in py_object_is_alive */
        return NULL;
    }
    *is_sole = count == 1;
    return walk_type(walk, walk_word(walk, type_at));
}

/* names.c */

step_id names_learn(struct heap_walk *walk, uint64_t string);
/* A new string, or NULL unless the object is a str. */
char *names_read(struct heap_walk *walk, uint64_t string);
/* The str under that key of a dict, likewise. */
char *names_look_up(struct heap_walk *walk, uint64_t dict, const char *key);
/* The value itself, of any type, or 0. */
uint64_t names_find(struct heap_walk *walk, uint64_t dict, const char *key);
bool names_is_dotted(const char *text);
/* A new string: as much of a class's name as a class statement could have made. */
char *names_drop_data(const char *text);
/* A new string, short enough for a step. */
char *names_cut(const char *text);

/* The step for an attribute or a variable of that name; 0 if it may be data instead. */
static inline step_id walk_name(struct heap_walk *walk, uint64_t string)
{
    uint64_t known = quick_map_get(&walk->names, string);
    return known ? known - 1 : names_learn(walk, string);
}

/* tables.c */

/* Where a container's items are, at one moment. */
struct item_table {
    uint64_t slots, slot_count;
    uint64_t length; /* how many are in use */
    uint64_t values; /* a split dict's, which replace those in the slots */
    uint64_t stamp;  /* changes when items move to other slots */
    uint8_t stride;  /* in words. With more than one, a slot ends with a key and a value */
    bool is_guessed;
};

struct keys {
    uint64_t entries, count, size;
    uint64_t capacity; /* of the values of a dict that shares them */
    uint8_t stride;
};

#define ITEMS_AT_ONCE 128

struct item_cursor {
    struct item_table table;
    uint64_t length;   /* at the start */
    uint64_t done;     /* items */
    uint64_t position; /* slots */
    uint64_t skip;     /* items that were given before they moved */
    uint64_t block;    /* a deque's */
    uint8_t retries;
    bool has_gone; /* the container itself */
};

bool keys_read(struct heap_walk *walk, uint64_t address, struct keys *keys);
struct item_table table_of(struct heap_walk *walk, uint64_t object, const struct walked_type *type);
/* The attributes of an instance that has a managed dict are in one of these two. */
struct managed {
    uint64_t dict, values;
};
struct managed managed_read(struct heap_walk *walk, uint64_t object,
                            const struct walked_type *type);
struct item_table table_of_values(struct heap_walk *walk, const struct walked_type *type,
                                  uint64_t values);
struct item_cursor items_begin(struct item_table table);
/* Gives up to ITEMS_AT_ONCE, and none at the end. Only a dict's have keys. */
size_t items_next(struct heap_walk *walk, struct item_cursor *cursor, enum py_kind kind,
                  struct py_item *items);
/* Finds its place again, by the count of the items that it has given. */
void items_rewind(struct item_cursor *cursor);
/* Goes on in the container as it is now. */
void items_catch_up(struct item_cursor *cursor, struct item_table table);

/* sizes.c */

#define DEQUE_BLOCK_ITEMS 64
#define DEQUE_BLOCK_SIZE ((DEQUE_BLOCK_ITEMS + 2) * WORD)

struct allocation {
    uint64_t address, size;
};

struct shape {
    struct allocation extents[5]; /* the object's own comes first */
    size_t count;
    uint64_t bytes; /* theirs, and those of a deque's blocks or an OrderedDict's nodes */
};

/* False when it makes no sense as an object of that type. */
bool shape_measure(struct heap_walk *walk, uint64_t object, const struct walked_type *type,
                   struct shape *shape);
/* Tells the survey and the marks whose that memory is. */
void shape_claim(struct heap_walk *walk, uint64_t object, const struct walked_type *type,
                 const struct shape *shape);
/* The bytes of data that an ndarray owns. */
uint64_t ndarray_size(struct heap_walk *walk, uint64_t object);

/* edges.c */

/* All but its items. */
void edges_follow(struct heap_walk *walk, const struct walked_object *holder);
/* `cursor` is over the holder's table. It walks them in slices, as batches fill. */
void edges_follow_items(struct heap_walk *walk, const struct walked_object *holder,
                        struct item_cursor *cursor);
/* Follows whatever looks like an object among those words. */
void edges_guess(struct heap_walk *walk, const struct edge *from, uint64_t address, uint64_t words,
                 unsigned flags);
/* Whether the object is still there. */
bool holder_lasts(struct heap_walk *walk, const struct walked_object *holder);

/* frames.c */

struct walked_code {
    step_id step;
    uint32_t slot_count, free_count; /* the free variables are the last */
    bool is_own, is_generator;
    step_id names[];
};

/* NULL when its code is unreadable. */
const struct walked_code *frame_code(struct heap_walk *walk, uint64_t frame);
/* From 3.11: the bytes of its variables and its value stack. */
uint64_t frame_slots_size(struct heap_walk *walk, uint64_t frame);
/* An array of a thread's frames, the outermost first. */
uint64_t *frames_of_thread(struct heap_walk *walk, uint64_t state);
void frame_follow_running(struct heap_walk *walk, const struct edge *from, uint64_t frame);
/* How much of a running frame's value stack is in use is not in memory. */
void frame_guess_stack(struct heap_walk *walk, const struct edge *from, uint64_t frame);
/* For a frame object, a generator or a function. */
void frames_follow(struct heap_walk *walk, const struct walked_object *holder);

/* modules.c */

void modules_list(struct heap_walk *walk);
const struct walked_module *module_named(struct heap_walk *walk, const char *name);

/* roots.c */

/* One pass. */
void roots_walk(struct heap_walk *walk);

/* statics.c */

/* What the variables of C code hold, the interpreter's among them. */
void statics_follow(struct heap_walk *walk);

/* strays.c */

/* Marks the live objects that were not counted, and gives their sum. */
struct census_sum strays_find(struct heap_walk *walk);
/* An array of a byte for each, which most likely changes if another object takes its place. */
uint8_t *strays_fingerprint(struct heap_walk *walk);
/* Drops those that have changed, or soon do, and counts the rest. It uses up the array. */
uint64_t strays_confirm(struct heap_walk *walk, uint8_t *fingerprints);
void strays_count(struct heap_walk *walk);
