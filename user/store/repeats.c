#include "store/repeats.h"

#include "base/array.h"
#include "base/hash.h"
#include "profile/labels.h"

/* Among the label sets, it stands for any. */
#define UNSEEN_LABELS 1

void repeats_deinit(struct repeats *repeats)
{
    map_free(&repeats->recordings);
    map_free(&repeats->label_sets);
}

bool repeats_has(const struct repeats *repeats, uint64_t id)
{
    return map_find(&repeats->recordings, id);
}

void repeats_note(struct repeats *repeats, uint64_t id)
{
    map_put(&repeats->recordings, id, true);
}

uint64_t *repeats_list_whole(const struct repeats *repeats)
{
    uint64_t *ids = NULL;
    for (size_t i = 0; i < map_length(&repeats->recordings); i++)
        if (repeats->recordings.entries[i].value)
            array_push(ids, repeats->recordings.entries[i].key);
    return ids;
}

/* The same for equal sets, whatever their order. Rows that an earlier release pushed lack the
 * ident, and the tid tells threads apart without it. */
static uint64_t hash_labels(const struct label_set *set)
{
    uint64_t sum = 0;
    array_each(label, set->items) {
        const uint64_t pair[] = {hash_bytes(label->key, strlen(label->key)),
                                 hash_bytes(label->value, strlen(label->value))};
        sum += strcmp(label->key, LABEL_IDENT) ? hash_bytes(pair, sizeof(pair)) : 0;
    }
    return sum;
}

/* Two selections from one recording share samples only where they share a set of labels. */
static bool take_label_sets(struct repeats *repeats, const struct profile *profile)
{
    if (!profile) {
        map_put(&repeats->label_sets, UNSEEN_LABELS, 0);
        return true;
    }
    bool shared = map_find(&repeats->label_sets, UNSEEN_LABELS);
    AUTO(label_set_deinit) struct label_set labels = {0};
    AUTO_ARRAY uint64_t *hashes = NULL;
    each_total(total, profile) {
        label_set_fill(&labels, profile, total);
        array_push(hashes, hash_labels(&labels));
        shared |= map_find(&repeats->label_sets, array_last(hashes)) != NULL;
    }
    array_each(hash, hashes)
        map_put(&repeats->label_sets, *hash, 0);
    return shared;
}

enum overlap repeats_take_merged(struct repeats *repeats, const struct provenance *provenance,
                                 const struct profile *profile)
{
    size_t count = array_length(provenance->recordings), whole = 0, partly = 0;
    array_each(id, provenance->recordings) {
        const uint64_t *was_whole = map_find(&repeats->recordings, *id);
        whole += was_whole && *was_whole;
        partly += was_whole && !*was_whole;
    }
    if (whole)
        return whole == count && count < MAX_LISTED_RECORDINGS ? OVERLAP_ALL : OVERLAP_SOME;
    bool may_share = !provenance->partial || take_label_sets(repeats, profile);
    if (partly && may_share)
        return OVERLAP_SOME;
    array_each(id, provenance->recordings)
        map_put(&repeats->recordings, *id, !provenance->partial);
    return OVERLAP_NONE;
}
