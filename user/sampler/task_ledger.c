#include "sampler/task_ledger.h"

#include "base/array.h"
#include "base/hash.h"

/* Chains that have no task now keep their remainders, up to this many. */
#define VACANT_MOST 1024

struct task_account {
    struct observation seen;
    uint32_t tasks;
    /* It opens at a random part of a period, so rounding down, or closing it, favours no chain. */
    int64_t balance;
};

void task_ledger_deinit(struct task_ledger *ledger)
{
    array_free(ledger->accounts);
    map_free(&ledger->indexes);
}

void task_ledger_count(struct task_ledger *ledger, struct recorder *recorder, uint64_t time)
{
    int64_t length = (int64_t)(time - ledger->counted_until), period = (int64_t)recorder->period;
    array_each(account, ledger->accounts) {
        account->balance += account->tasks * length;
        int64_t ticks = account->balance / period;
        if (ticks <= 0)
            continue;
        struct observation seen = account->seen;
        seen.tasks = account->tasks;
        recorder_count(recorder, &seen, ledger->counted_until, ticks);
        account->balance -= ticks * period;
    }
    ledger->counted_until = time;
}

static uint64_t key_of(const struct observation *seen)
{
    const uint32_t key[] = {seen->outcome, seen->omission, seen->stack, seen->origin};
    return hash_bytes(key, sizeof(key));
}

static void reindex(struct task_ledger *ledger, bool keeps_vacant)
{
    size_t kept = 0;
    map_free(&ledger->indexes);
    array_each(account, ledger->accounts) {
        if (!account->tasks && !keeps_vacant)
            continue;
        map_put(&ledger->indexes, key_of(&account->seen), kept);
        ledger->accounts[kept++] = *account;
    }
    array_resize(ledger->accounts, kept);
}

static struct task_account *account_for(struct task_ledger *ledger, const struct observation *seen,
                                        uint64_t period)
{
    const uint64_t *index = map_find(&ledger->indexes, key_of(seen));
    if (index)
        return &ledger->accounts[*index];
    map_put(&ledger->indexes, key_of(seen), array_length(ledger->accounts));
    array_push(ledger->accounts,
               (struct task_account){*seen, .balance = (int64_t)(drand48() * (double)period)});
    return &array_last(ledger->accounts);
}

void task_ledger_replace(struct task_ledger *ledger, const struct recorder *recorder,
                         const struct task_group *groups)
{
    array_each(account, ledger->accounts)
        account->tasks = 0;
    array_each(group, groups)
        if (group->tasks)
            account_for(ledger, &group->seen, recorder->period)->tasks += group->tasks;
    if (array_length(ledger->accounts) > array_length(groups) + VACANT_MOST)
        reindex(ledger, false);
}

size_t task_ledger_tasks(const struct task_ledger *ledger)
{
    size_t tasks = 0;
    array_each(account, ledger->accounts)
        tasks += account->tasks;
    return tasks;
}

void task_ledger_move(struct task_ledger *ledger, const struct recorder *recorder,
                      struct copier *copier)
{
    reindex(ledger, false);
    array_each(account, ledger->accounts)
        recorder_move_observation(recorder, &account->seen, copier);
    reindex(ledger, true);
}
