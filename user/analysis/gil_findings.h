/* What a settled ledger shows, largest first. Lists are arrays (base/array.h). */
#pragma once

#include "analysis/gil_ledger.h"

enum gil_verdict {
    VERDICT_NO_SAMPLES,
    VERDICT_NO_GIL,
    VERDICT_FREE,      /* threads hardly wait */
    VERDICT_CONTENDED, /* some thread waits for at least 5% of the time */
    VERDICT_BOUND,     /* for at least half of it */
};

struct gil_stack {
    const struct gil_account *account;
    stack_id stack;
    uint64_t waited;
};

/* The stacks that end in one line of Python, and the heaviest of them. */
struct gil_line {
    struct gil_stack heaviest;
    size_t depth; /* of the line in that stack, from 1; a [gc] frame may follow */
    uint64_t waited;
};

struct gil_findings {
    const struct profile *profile;
    bool timed; /* single waits were timed, which takes BPF */
    bool several_processes, several_interpreters;
    const struct gil_thread **threads;
    const struct gil_account **accounts;
    struct gil_stack *holders, *waiters;
};

/* Borrows from the ledger. */
void gil_findings_init(struct gil_findings *findings, const struct gil_ledger *ledger, bool timed);
void gil_findings_deinit(struct gil_findings *findings);

/* A new array: those of `stacks` that are the account's, by their innermost line. */
struct gil_line *gil_lines(const struct profile *profile, const struct gil_stack *stacks,
                           const struct gil_account *account);
/* The line of Python that held the account's GIL for most of the waiting. False if none did. */
bool gil_first_suspect(const struct gil_findings *findings, const struct gil_account *account,
                       struct gil_line *suspect);

/* `time` as a share of the time for which the account's threads were seen. */
double gil_share(const struct gil_account *account, uint64_t time);
/* Whether the GIL is held so much that a further thread would find no room. */
bool gil_is_seldom_free(const struct gil_account *account);
/* `account` may be NULL. */
enum gil_verdict gil_verdict(const struct gil_account *account);
