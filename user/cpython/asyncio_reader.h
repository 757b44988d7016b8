/* What the parts of the reader of asyncio tasks share. */
#pragma once

#include "base/map.h"
#include "cpython/asyncio.h"
#include "cpython/greenlet.h"
#include "cpython/locals.h"

enum type_role {
    TYPE_INVALID,
    TYPE_OTHER,
    TYPE_NONE,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_STR,
    TYPE_LIST,
    TYPE_SET,
    TYPE_FUNCTION,
    TYPE_COROUTINE,
    TYPE_GENERATOR, /* or an asynchronous one */
    TYPE_WRAPPER,   /* it only passes each step on */
    TYPE_COMPILED,  /* a coroutine or generator of Cython's, which has no frame */
    TYPE_FUTURE_ITERATOR,
    TYPE_FUTURE,
    TYPE_GATHER,
    TYPE_TASK,
    TYPE_PYTHON_FUTURE,
    TYPE_PYTHON_TASK,
};

struct type_facts {
    enum type_role role;
    uint32_t next; /* of a wrapper, or of what is compiled: the offset of what it awaits */
};

/* How the variable of a known function bears on the wait. */
enum clue {
    CLUE_NONE,
    CLUE_OBJECT,
    CLUE_DELAY,
    CLUE_FUTURES,  /* a set of those that it waits for */
    CLUE_FUTURE,   /* the one that it really waits for */
    CLUE_SOURCE,   /* a concurrent.futures.Future */
    CLUE_GREENLET, /* whose frames lie between this one and what it awaits */
    CLUE_RELAY,    /* no variable: it only stands between a wait and its caller */
};

struct known_function {
    const char *file; /* how its path ends */
    const char *qualname;
    enum py_await_kind kind;
    enum clue clue;
    const char *variable;
    const char *attribute; /* of the variable, if that holds the clue */
    /* It may wait through a callee of this kind, and says more than that does. */
    enum py_await_kind through;
};

struct code_facts {
    const struct known_function *function; /* or NULL */
    struct py_local_place variable;
};

/* A frame of the chain that is being read. */
struct link {
    uint64_t frame, code, qualname;
};

struct py_asyncio_reader {
    struct py_runtime runtime;
    struct py_asyncio asyncio;
    bool skips_awaited;
    struct py_greenlet_reader *greenlets;
    struct map types;         /* address -> struct type_facts */
    struct map code_indexes;  /* address -> index in `codes` */
    struct code_facts *codes; /* array */
    struct map first_waiters; /* a large container of futures -> the first task that read it */
    size_t links_repeated;    /* how many of their items other tasks have read again */

    /* Of the task that is being read. */
    uint64_t task;
    struct rationed_memory objects, fixed;
    struct py_view view; /* of those two */
    struct link *links;  /* array, outermost first */
    bool is_senseless;
    bool has_skipped; /* some of what it awaits */
};

static inline uint64_t reader_word(struct py_asyncio_reader *reader, uint64_t address)
{
    return memory_word(reader->view.objects, address);
}

/* asyncio_facts.c */
struct type_facts reader_type(struct py_asyncio_reader *reader, uint64_t type);
/* TYPE_NONE for 0 too. */
struct type_facts reader_type_of(struct py_asyncio_reader *reader, uint64_t object);
/* `qualname` is that of a generator or a function of this code, for versions whose code has none.
 */
struct code_facts reader_code(struct py_asyncio_reader *reader, uint64_t code, uint64_t qualname);

/* asyncio_chain.c: fills in `links`, and the task's frames, `is_running` and `is_cut`. Gives the
 * future in which the chain ends, if it names one. */
uint64_t reader_follow_chain(struct py_asyncio_reader *reader, uint64_t coroutine,
                             struct py_task *task);

/* asyncio_task.c */
uint64_t reader_attribute(struct py_asyncio_reader *reader, uint64_t object, const char *name);
bool reader_is_pending(struct py_asyncio_reader *reader, uint64_t future, enum type_role role);
uint64_t reader_mark_of(struct py_asyncio_reader *reader, uint64_t task, enum type_role role);

/* asyncio_await.c: what the chain in `links` waits for, whose task is parked on `waiter`. */
void reader_explain_wait(struct py_asyncio_reader *reader, uint64_t waiter, bool is_cut,
                         struct py_await *awaits);
/* Adds the frames of the greenlets that the chain in `links` runs. */
void reader_join_greenlets(struct py_asyncio_reader *reader, struct py_task *task);
