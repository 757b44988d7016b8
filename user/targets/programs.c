#include "targets/programs.h"

/* One miss proves little: `python -V` may be gone before it can be read. */
#define MISSES_OF_NON_PYTHON 4
#define RAN_PYTHON UINT64_MAX
#define PROGRAMS_MOST 8192

void programs_deinit(struct programs *programs)
{
    map_free(&programs->misses);
}

bool programs_is_non_python(const struct programs *programs, uint32_t program)
{
    const uint64_t *misses = map_find(&programs->misses, program);
    return misses && *misses == MISSES_OF_NON_PYTHON;
}

bool programs_note(struct programs *programs, uint32_t program, bool ran_python)
{
    if (!program)
        return false;
    const uint64_t *known = map_find(&programs->misses, program);
    uint64_t before = known ? *known : 0;
    if (!known && map_length(&programs->misses) == PROGRAMS_MOST)
        map_free(&programs->misses);
    uint64_t after = ran_python ? RAN_PYTHON : before + (before < MISSES_OF_NON_PYTHON);
    map_put(&programs->misses, program, after);
    return (before == MISSES_OF_NON_PYTHON) != (after == MISSES_OF_NON_PYTHON);
}
