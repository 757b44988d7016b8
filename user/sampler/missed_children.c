#include "sampler/missed_children.h"

void missed_children_start(struct missed_children *missed, const struct other_programs *others)
{
    const struct target_spec *spec = targets_spec(others->targets);
    if (others->recorder->options->child_programs && spec->subprocesses &&
        !target_spec_is_wide(spec))
        *missed = (struct missed_children){tree_clock_create(others->targets), .others = others};
}

void missed_children_deinit(struct missed_children *missed)
{
    tree_clock_destroy(missed->clock);
}

/* A CPU profile accounts for the time of Pythons. One by the clock does not. */
static bool needs_pythons_clocks(const struct missed_children *missed)
{
    return missed->clock && missed->others->recorder->options->idle;
}

void missed_children_on_found(struct missed_children *missed, pid_t pid)
{
    if (needs_pythons_clocks(missed))
        tree_clock_include(missed->clock, pid, 0);
}

void missed_children_on_exec(struct missed_children *missed, pid_t pid)
{
    if (needs_pythons_clocks(missed))
        tree_clock_exclude(missed->clock, pid);
}

static uint64_t counted_time(const struct recorder *recorder)
{
    uint64_t time = recorder->kept * recorder->period + recorder->uncounted;
    for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
        time += recorder->shortfall.lost[cause];
    for (int why = 0; why < OMISSION_COUNT; why++)
        time += recorder->shortfall.left_out[why];
    return time;
}

/* Clocks miss the Pythons that are brief, and ticks miss what did not fit in the ring. */
static uint64_t accounted_time(const struct missed_children *missed)
{
    const struct other_programs *others = missed->others;
    uint64_t programs = other_programs_total(others);
    if (!needs_pythons_clocks(missed))
        return counted_time(others->recorder) + programs - others->counted;
    return MAX(missed->times.user + missed->times.system, others->recorder->cpu_time) + programs +
           missed->lost;
}

void missed_children_read(struct missed_children *missed)
{
    if (!missed->clock)
        return;
    missed->times = tree_clock_read(missed->clock);
    uint64_t accounted = accounted_time(missed);
    missed->surplus = MAX(missed->surplus, accounted - MIN(accounted, missed->times.total));
}

void missed_children_count(struct missed_children *missed)
{
    uint64_t total = missed->times.total + missed->surplus;
    uint64_t length = total - MIN(total, accounted_time(missed));
    recorder_lose(missed->others->recorder, LOSS_RING_FULL, length);
    missed->lost += length;
}
