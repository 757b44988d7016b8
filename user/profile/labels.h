/* Every label of a sample, as text: its origin's own, and those that stand for its ids and state.
 */
#pragma once

#include "profile/profile.h"

/* Not a sample's label, but conditions may name it. */
#define LABEL_MODE "mode"
/* Carries a window's extent in ClickHouse, whose tables have no column for it. */
#define LABEL_EXTENT "pybpf.extent"
#define LABEL_SERVICE "service"

struct text_label {
    const char *key;
    const char *value;
};

/* Starts zeroed, and must not move while it is filled. */
struct label_set {
    struct text_label *items; /* array */
    char pid[12], tid[12];
};

/* Replaces what `set` held. */
void label_set_fill(struct label_set *set, const struct profile *profile,
                    const struct sample *sample);
void label_set_deinit(struct label_set *set);
/* "" when there is no such label. */
const char *label_set_get(const struct label_set *set, const char *key);
/* The same for equal sets, whatever their order. */
uint64_t label_set_hash(const struct label_set *set);

/* The inverse of label_set_fill, for one label: false unless it stands for an id or a state. */
bool label_restore(const struct profile *profile, struct label label, struct origin *origin,
                   struct sample *sample);
/* Whether pybpf gives the key a meaning that a label of the user's would hide, or be hidden by. */
bool label_key_is_reserved(const char *key);
