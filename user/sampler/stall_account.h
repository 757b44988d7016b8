/* Where the time of one stall has gone: its cause, and the stack that tells most of it. */
#pragma once

#include "profile/copier.h"
#include "spell.h"

#define STALL_PLACES_MOST 24

/* What one snapshot showed. */
struct stall_place {
    stack_id stack; /* 0 when it is unknown */
    labels_id labels;
    enum activity activity;
    bool is_in_gc;
};

struct weighed_place {
    struct stall_place place;
    uint64_t weight;
};

/* Start with a zeroed struct, but for the first two. */
struct stall_account {
    uint64_t start, end;
    uint64_t spent[ACTIVITY_COUNT]; /* by the thread's clock; all 0 where there is none */
    struct weighed_place places[STALL_PLACES_MOST];
    size_t count;
    size_t latest;       /* the place that was seen last */
    uint64_t weighed_to; /* it stands for the time from here on */
};

/* A place stands for the time until the next is seen, and the first also for that before it. */
void stall_account_add(struct stall_account *account, struct stall_place place, uint64_t time);
/* A wait of known length takes no time from the others. */
void stall_account_add_wait(struct stall_account *account, struct stall_place place,
                            uint64_t length);
void stall_account_move(struct stall_account *account, struct copier *copier);

struct stall_finding {
    enum stall_cause cause;
    bool is_borne_out; /* or the time may have been spent in the loop's poll, or outside the loop */
    struct stall_place place;
};

/* The cause is what most of the time went on. The place is the one, of that cause, that has most
 * frames in common with the others. */
struct stall_finding stall_account_judge(const struct stall_account *account,
                                         const struct profile *tables);

/* How much of the edge's gap to give to the spell, when looks come about once a `period`. */
uint64_t spell_edge_share(const struct spell_edge *edge, uint64_t period);
