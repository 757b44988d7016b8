/* The locks that a thread's frames say that it holds. */
#pragma once

#include "cpython/lock_object.h"

/* A `with` on a lock, whose body the thread is in. */
struct py_claim {
    uint64_t lock; /* the object, a module's lock too, or PY_IMPORT_LOCK */
    bool is_sure;  /* no code in progress inside it looks as if it could have released the lock */
};

struct py_claims {
    struct py_claim *all; /* array */
};

/* `frames` is an array, the innermost first. The objects must be of the same moment. */
struct py_claims py_claims_read(struct py_lock_reader *reader, const struct frame_copy *frames);
void py_claims_deinit(struct py_claims *claims);
/* The surest of those on `lock`, or NULL. */
const struct py_claim *py_claims_find(const struct py_claims *claims, uint64_t lock);
