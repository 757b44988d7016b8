#include "sampler/own_work.h"

#include <string.h>

#include "base/clock.h"

#define PLACE_BITS 8
#define SPIN_PLACES_MOST 4
/* While a call is in the library, nothing shows whether the work goes on. */
#define ASSUMED_LENGTH SECOND

static int count_places(const struct own_work *work)
{
    int count = 0;
    for (int i = 0; i < OWN_WORK_TICKS; i++) {
        int first = 0;
        while (work->places[first] != work->places[i])
            first++;
        count += work->places[i] && first == i;
    }
    return count;
}

void own_work_on_tick(struct own_work *work, uint64_t time, uint64_t address)
{
    if (address && time > work->last_sign + ASSUMED_LENGTH)
        memset(work->places, 0, sizeof(work->places));
    work->places[work->next++ % OWN_WORK_TICKS] = (uint32_t)(address >> PLACE_BITS);
    if (!address)
        return;
    work->last_sign = time;
    if (count_places(work) > SPIN_PLACES_MOST)
        work->lasts_until = time + ASSUMED_LENGTH;
}
