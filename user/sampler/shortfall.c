#include "sampler/shortfall.h"

struct losses shortfall_losses(const struct shortfall *shortfall)
{
    uint64_t ticks[LOSS_CAUSE_COUNT];
    for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
        ticks[cause] = shortfall_ticks(shortfall, shortfall->lost[cause]);
    return (struct losses){
        .overrun = ticks[LOSS_RING_FULL] + ticks[LOSS_FELL_BEHIND] + ticks[LOSS_NO_TICK] +
                   ticks[LOSS_UNSEEN],
        .torn = ticks[LOSS_MID_CHANGE],
        .unreadable = ticks[LOSS_UNREADABLE] + ticks[LOSS_BEFORE_FOUND],
        .cut = shortfall_ticks(shortfall, shortfall->cut),
    };
}

uint64_t shortfall_left_out(const struct shortfall *shortfall)
{
    uint64_t ticks = 0;
    for (int why = OMITTED_NOTHING + 1; why < OMISSION_COUNT; why++)
        ticks += shortfall_ticks(shortfall, shortfall->left_out[why]);
    return ticks;
}

const char *loss_cause_text(enum loss_cause cause)
{
    static const char *const texts[] = {
        [LOSS_MID_CHANGE] = "as the stack was changing",
        [LOSS_RING_FULL] = "as the ring was full",
        [LOSS_FELL_BEHIND] = "as pybpf fell behind",
        [LOSS_NO_TICK] = "as the kernel skipped ticks",
        [LOSS_UNSEEN] = "in work or waits that were over before a sample came",
        [LOSS_UNREADABLE] = "as memory could not be read",
        [LOSS_BEFORE_FOUND] = "before Python was found",
    };
    return texts[cause];
}

const char *omission_text(enum omission omission)
{
    static const char *const texts[] = {
        [OMITTED_THREAD] = "of other threads",
        [OMITTED_WITHOUT_GIL] = "without the GIL",
        [OMITTED_FRAMELESS] = "with no Python frame",
        [OMITTED_PROGRAM] = "of programs that showed no Python",
        [OMITTED_IDLE_LOOP] = "of idle event loops",
    };
    return texts[omission];
}
