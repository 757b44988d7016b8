#include "targets/candidate.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"
#include "proc/worker.h"

/* A chain of forks has no end, and its frames would crowd out the stack. */
#define ANCESTORS_MOST 32

void candidate_destroy(struct candidate *candidate)
{
    process_destroy(candidate->python);
    free(candidate->command_line);
    strings_free(&candidate->ancestors);
    free(candidate);
}

struct candidate *candidate_find(const struct targets *targets, pid_t pid)
{
    return map_get_pointer(&targets->candidates, pid);
}

char **candidate_lineage(const struct targets *targets, struct candidate *candidate)
{
    char **lineage = NULL;
    if (!targets->name_lineage)
        return NULL;
    if (!candidate->command_line)
        candidate->command_line = procfs_masked_command_line(candidate->pid);
    array_each(name, candidate->ancestors)
        array_push(lineage, xstrdup(*name));
    array_push(lineage, xasprintf("process %d:\"%s\"", candidate->pid, candidate->command_line));
    return lineage;
}

struct candidate *candidate_add(struct targets *targets, pid_t pid, struct candidate *parent)
{
    struct candidate *candidate = xcalloc(1, sizeof(*candidate));
    *candidate = (struct candidate){.pid = pid, .is_selected = parent, .probe_due = NEVER};
    map_put_pointer(&targets->candidates, pid, candidate);
    if (!parent)
        return candidate;
    candidate->parent = parent->pid;
    candidate->is_heir = true;
    candidate->ancestors = candidate_lineage(targets, parent);
    if (array_length(candidate->ancestors) > ANCESTORS_MOST) {
        while (array_length(candidate->ancestors) > ANCESTORS_MOST)
            free(array_pop(candidate->ancestors));
        array_push(candidate->ancestors, xstrdup("process " CUT_MARK));
    }
    return candidate;
}

void candidate_skip(struct targets *targets, struct candidate *candidate, const struct error *why)
{
    if (candidate->was_skipped)
        return;
    candidate->was_skipped = true;
    targets->tally.skipped++;
    targets->tally.refusal = *why;
    log_detail("skipped: %s", why->cause);
}

/* Only a process that we were free to look into says anything of its program. */
static void judge_program(struct targets *targets, const struct candidate *candidate)
{
    uint32_t program = candidate->program;
    if (candidate->is_selected && programs_note(&targets->programs, program, candidate->python))
        targets->hooks.judged(targets->hooks.context, program,
                              programs_is_non_python(&targets->programs, program));
}

void candidate_give_python(struct targets *targets, struct candidate *candidate,
                           struct process_info info, const struct process *forked_from)
{
    info.pid = candidate->pid;
    info.parent = candidate->parent;
    info.lineage = candidate_lineage(targets, candidate);
    candidate->python = process_create(&info, NULL, forked_from);
    candidate->probe_due = NEVER;
    if (candidate->is_selected)
        map_put_pointer(&targets->pythons, info.pid, candidate->python);
}

struct process *candidate_admit(struct targets *targets, struct candidate *candidate,
                                struct process_info info, const struct process *forked_from)
{
    candidate_give_python(targets, candidate, info, forked_from);
    if (!targets->tally.seen++) {
        memcpy(targets->tally.python, info.runtime.version.text, sizeof(targets->tally.python));
        targets->tally.title = targets->tally.title ?: process_title(&info.origin, candidate->pid);
    }
    judge_program(targets, candidate);
    return candidate->python;
}

void candidate_note_absence(const struct targets *targets, struct candidate *candidate)
{
    if (targets_poll_host(targets) && !candidate->is_late)
        candidate->absence = (struct absence){clock_now(), process_cpu_time(candidate->pid)};
}

void candidate_stop_sampling(struct targets *targets, struct candidate *candidate, uint64_t time)
{
    if (!map_get_pointer(&targets->pythons, candidate->pid))
        return;
    if (targets->hooks.lost)
        targets->hooks.lost(targets->hooks.context, candidate->python, time);
    map_remove(&targets->pythons, candidate->pid);
    candidate_note_absence(targets, candidate);
    targets->last_departure = time;
}

void candidate_lose_python(struct targets *targets, struct candidate *candidate, uint64_t time)
{
    judge_program(targets, candidate);
    candidate_stop_sampling(targets, candidate, time);
    process_destroy(TAKE(candidate->python));
    worker_forget(candidate->pid);
    free(TAKE(candidate->command_line));
    candidate->probes = 0;
}

void candidate_revise(struct targets *targets, pid_t pid)
{
    if (targets->hooks.revised)
        targets->hooks.revised(targets->hooks.context, pid);
}
