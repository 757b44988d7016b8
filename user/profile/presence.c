#include "profile/presence.h"

#include "base/array.h"
#include "base/util.h"

#define MOST_BYTES (16 * MIB)

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void presence_add(struct presence *presence, const struct profile_info *recording,
                  uint64_t *members)
{
    if (presence->sets.bytes > MOST_BYTES) {
        array_free(presence->recordings);
        return;
    }
    array_sort(members, by_value);
    uint32_t set = interner_add(&presence->sets, members ?: &(uint64_t){0},
                                array_length(members) * sizeof(*members));
    array_push(presence->recordings,
               (struct attendance){recording->start_unix, profile_info_length(recording), set,
                                   recording->runs > 1});
}

void presence_deinit(struct presence *presence)
{
    array_free(presence->recordings);
    interner_free(&presence->sets);
}
