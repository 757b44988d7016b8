#include "dump/holders_search.h"

#include "base/array.h"
#include "cpython/walker.h"

const char *lock_search_keep(struct lock_search *search, char *text)
{
    if (text)
        array_push(search->texts, text);
    return text;
}

bool lock_search_is_still(const struct lock_search *search, const struct lock_thread *thread)
{
    return search->is_core || sighting_holds(&thread->sighting, search->pid, thread->id.tid);
}

void lock_search_walk(const struct lock_search *search, const struct lock_thread *thread,
                      struct memory *memory, struct sighting *now)
{
    struct py_subject subject = {&search->runtime, search->pid, thread->id.tid,
                                 .ident = thread->id.ident, .state = thread->id.state};
    AUTO(py_walker_destroyp) struct py_walker *walker = py_walker_create();
    sighting_note(now, py_walker_take(walker, &subject, memory, NULL));
}
