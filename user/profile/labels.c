/* Lists a sample's labels. */
#include "profile/labels.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/pprof.h"
#include "formats/read.h"
#include "profile/names.h"

static void add_if_absent(struct label_set *set, const char *key, const char *value)
{
    if (*value && !*label_set_get(set, key))
        array_push(set->items, (struct text_label){key, value});
}

void label_set_fill(struct label_set *set, const struct profile *profile,
                    const struct sample *sample)
{
    const struct origin *origin = profile_origin(profile, sample->origin);
    struct labels labels = profile_labels(profile, origin->labels);
    array_clear(set->items);
    for (size_t i = 0; i < labels.count; i++)
        array_push(set->items, (struct text_label){profile_string(profile, labels.items[i].key),
                                                   profile_string(profile, labels.items[i].value)});
    /* A precision of 0 spells 0 as nothing. */
    snprintf(set->pid, sizeof(set->pid), "%.0" PRIu32, origin->pid);
    snprintf(set->tid, sizeof(set->tid), "%.0" PRIu32, origin->tid);
    add_if_absent(set, PPROF_LABEL_PID, set->pid);
    add_if_absent(set, PPROF_LABEL_TID, set->tid);
    add_if_absent(set, PPROF_LABEL_THREAD_NAME, profile_string(profile, origin->thread_name));
    if (sample->state != THREAD_RUNNING)
        add_if_absent(set, PPROF_LABEL_STATE, thread_state_name(sample->state));
}

void label_set_deinit(struct label_set *set)
{
    array_free(set->items);
}

const char *label_set_get(const struct label_set *set, const char *key)
{
    array_each(label, set->items)
        if (text_equal(label->key, key))
            return label->value;
    return "";
}

uint64_t label_set_hash(const struct label_set *set)
{
    uint64_t sum = 0;
    array_each(label, set->items) {
        const uint64_t pair[] = {hash_bytes(label->key, strlen(label->key)),
                                 hash_bytes(label->value, strlen(label->value))};
        sum += hash_bytes(pair, sizeof(pair));
    }
    return sum;
}

static bool restore_id(const char *text, uint32_t *id)
{
    uint64_t number;
    if (!parse_number(text, &number) || number > UINT32_MAX)
        return false;
    *id = number;
    return true;
}

bool label_restore(const struct profile *profile, struct label label, struct origin *origin,
                   struct sample *sample)
{
    const char *key = profile_string(profile, label.key);
    const char *value = profile_string(profile, label.value);
    if (text_equal(key, PPROF_LABEL_PID))
        return restore_id(value, &origin->pid);
    if (text_equal(key, PPROF_LABEL_TID))
        return restore_id(value, &origin->tid);
    if (text_equal(key, PPROF_LABEL_STATE))
        return thread_state_named(value, &sample->state);
    if (!text_equal(key, PPROF_LABEL_THREAD_NAME))
        return false;
    origin->thread_name = label.value;
    return true;
}

bool label_key_is_reserved(const char *key)
{
    static const char *const reserved[] = {
        LABEL_MODE,        PPROF_LABEL_PID,         PPROF_LABEL_TID,
        PPROF_LABEL_IDENT, PPROF_LABEL_THREAD_NAME, PPROF_LABEL_STATE,
        LABEL_EXTENT,
    };
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (text_equal(key, reserved[i]))
            return true;
    return false;
}
