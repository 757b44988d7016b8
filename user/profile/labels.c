#include "profile/labels.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/names.h"

static bool is_thread_key(const char *key)
{
    return text_equal(key, LABEL_TID) || text_equal(key, LABEL_IDENT) ||
           text_equal(key, LABEL_THREAD_NAME) || text_equal(key, LABEL_STATE);
}

bool label_key_check(const char *key, struct error *err)
{
    if (!is_thread_key(key) && !text_equal(key, LABEL_PID) && !text_equal(key, LABEL_MODE) &&
        !text_equal(key, LABEL_EXTENT))
        return true;
    error_set(err, "pybpf sets '%s' itself", key);
    return error_remedy(err, "choose another key");
}

static void add(struct label_set *set, struct text_label label)
{
    if (*label.value && !*label_set_get(set, label.key))
        array_push(set->items, label);
}

static void add_interned(struct label_set *set, const struct profile *profile, labels_id id,
                         enum label_class class)
{
    struct labels labels = profile_labels(profile, id);
    bool is_first = !array_length(set->items); /* so no key can be there already */
    for (size_t i = 0; i < labels.count; i++) {
        const char *key = profile_string(profile, labels.items[i].key);
        const char *value = profile_string(profile, labels.items[i].value);
        if (*key && *value && (is_first || !*label_set_get(set, key)))
            array_push(
                set->items,
                (struct text_label){key, value, is_thread_key(key) ? LABEL_OF_THREAD : class, 0});
    }
}

static void add_id(struct label_set *set, size_t slot, const char *key, enum label_class class,
                   uint64_t id)
{
    if (!id)
        return;
    snprintf(set->digits[slot], sizeof(set->digits[slot]), "%" PRIu64, id);
    add(set, (struct text_label){key, set->digits[slot], class, id});
}

void label_set_fill(struct label_set *set, const struct profile *profile,
                    const struct sample *sample)
{
    const struct origin *origin = profile_origin(profile, sample->origin);
    const char *name = profile_string(profile, origin->thread_name);
    const char *state = sample->state == THREAD_RUNNING ? "" : thread_state_name(sample->state);
    array_clear(set->items);
    add_interned(set, profile, origin->request, LABEL_OF_REQUEST);
    add_interned(set, profile, origin->labels, LABEL_OF_PROCESS);
    add_id(set, 0, LABEL_PID, LABEL_OF_PROCESS, origin->pid);
    add_id(set, 1, LABEL_TID, LABEL_OF_THREAD, origin->tid);
    add_id(set, 2, LABEL_IDENT, LABEL_OF_THREAD, origin->ident);
    add(set, (struct text_label){LABEL_THREAD_NAME, name, .class = LABEL_OF_THREAD});
    add(set, (struct text_label){LABEL_STATE, state, .class = LABEL_OF_THREAD});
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

static bool parse_state(const char *name, uint32_t *state)
{
    for (uint32_t known = 0; known < THREAD_STATE_COUNT; known++) {
        if (text_equal(name, thread_state_name(known))) {
            *state = known;
            return true;
        }
    }
    return false;
}

/* False unless a field holds the label, and label_set_fill would spell it the same. */
static bool set_field(const struct profile *profile, struct label label, struct origin *origin,
                      uint32_t *state)
{
    const char *key = profile_string(profile, label.key);
    const char *value = profile_string(profile, label.value);
    uint64_t id;
    bool is_id = *value >= '1' && *value <= '9' && parse_number(value, &id);
    if (text_equal(key, LABEL_STATE))
        return parse_state(value, state);
    if (text_equal(key, LABEL_THREAD_NAME))
        origin->thread_name = label.value;
    else if (is_id && text_equal(key, LABEL_IDENT))
        origin->ident = origin->ident ?: id;
    else if (is_id && text_equal(key, LABEL_PID) && id <= UINT32_MAX)
        origin->pid = origin->pid ?: id;
    else if (is_id && text_equal(key, LABEL_TID) && id <= UINT32_MAX)
        origin->tid = origin->tid ?: id;
    else
        return false;
    return true;
}

void sample_set_labels(struct sample *sample, struct profile *profile, struct label *labels,
                       size_t count)
{
    struct origin origin = {0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (labels[i].value && !set_field(profile, labels[i], &origin, &sample->state))
            labels[kept++] = labels[i];
    origin.labels = profile_intern_labels(profile, labels, kept);
    sample->origin = profile_intern_origin(profile, &origin);
}
