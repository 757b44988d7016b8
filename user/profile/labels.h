/* A sample's labels, as every format, server and selection sees them. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

#define LABEL_PID "pid"
#define LABEL_TID "tid"
#define LABEL_IDENT "thread_ident"
#define LABEL_THREAD_NAME "thread_name"
#define LABEL_STATE "thread_state" /* by thread_state_name; absent for THREAD_RUNNING */
#define LABEL_HOST "host"
#define LABEL_SERVICE "service"
#define LABEL_APP "app"
#define LABEL_POD "pod"
#define LABEL_NAMESPACE "namespace" /* of Kubernetes */
#define LABEL_CONTAINER_NAME "container_name"
#define LABEL_RANK "rank"
#define LABEL_ENDPOINT "endpoint"
#define LABEL_TASK "task"
/* What a group of samples that lack the label is called. */
#define LABEL_NO_VALUE "(none)"
/* Not a sample's label, but conditions may name it. */
#define LABEL_MODE "mode"
/* Carries a window's extent in ClickHouse, whose tables have no column for it. */
#define LABEL_EXTENT "pybpf.extent"

#define LABEL_KEY_CHARACTERS LETTERS DIGITS "_."

/* What a label describes. Files and servers do not say, so there only the thread's are known. */
enum label_class {
    LABEL_OF_PROCESS,
    LABEL_OF_THREAD,
    LABEL_OF_REQUEST,
};

struct text_label {
    const char *key, *value; /* neither is empty */
    enum label_class class;
    uint64_t number; /* the value of an id, for formats that have numbers; else 0 */
};

/* Starts zeroed, and must not move while it is filled. */
struct label_set {
    struct text_label *items; /* array; each key once */
    char digits[3][21];
};

/* Replaces what `set` held. Only the sample's origin and state matter. */
void label_set_fill(struct label_set *set, const struct profile *profile,
                    const struct sample *sample);
void label_set_deinit(struct label_set *set);
/* "" when there is no such label. */
const char *label_set_get(const struct label_set *set, const char *key);

/* The inverse of label_set_fill: sets the sample's origin and state. A label without a value is
 * absent. Overwrites `labels`. */
void sample_set_labels(struct sample *sample, struct profile *profile, struct label *labels,
                       size_t count);
/* Fails if pybpf gives the key a meaning that a label of the user's would hide, or be hidden by. */
bool label_key_check(const char *key, struct error *err);
