/* Pushing to a server that takes each window in parts, and cannot recognise a repeat. */
#pragma once

#include "servers/push.h"
#include "servers/split.h"

enum part_outcome {
    PART_TAKEN,
    /* After these four, another part may fare better. */
    PART_REJECTED, /* in whole or in part, and must not be sent again */
    PART_INVALID,  /* by limits that may yet be raised */
    PART_LIMITED,  /* by a rate, or a number of series */
    PART_BROKE,    /* on this part, or perhaps on any; or a proxy refused it */
    PART_UNREACHED,
};

struct part_offer {
    uint64_t window_id;
    const struct window_part *part;
    bool is_impatient; /* as in struct http_request */
};

struct part_protocol {
    struct split_rules rules;
    /* Fills `err` unless the part is taken. */
    enum part_outcome (*send)(struct push *push, const struct part_offer *offer, struct error *err);
};

/* As `push` in struct server_kind. */
bool parts_push(struct push *push, const struct part_protocol *protocol, struct error *err);
