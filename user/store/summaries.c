#include "store/summaries.h"

#include <sched.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "profile/labels.h"
#include "profile/names.h"

#define MOST_READERS 8
/* Fewer are not worth a fork. */
#define WINDOWS_PER_READER 16

void summaries_deinit(struct summaries *summaries)
{
    map_free_with(&summaries->unshared, free);
    array_free(summaries->last);
}

const char *summaries_labels(const struct summaries *summaries, uint64_t labels)
{
    if (!labels)
        return "";
    return shared_table_get(summaries->table, labels)
               ?: map_get_pointer(&summaries->unshared, labels);
}

const char *packed_labels_get(const char *labels, const char *key)
{
    for (; *labels; labels = packed_labels_next(labels))
        if (text_equal(labels, key))
            return labels + strlen(labels) + 1;
    return "";
}

static void append(char **bytes, const void *data, size_t size)
{
    memcpy(array_extend(*bytes, size), data, size);
}

static uint64_t keep_labels(struct summaries *summaries, const struct profile *profile,
                            const struct sample *sample)
{
    AUTO(label_set_deinit) struct label_set set = {0};
    AUTO_ARRAY char *packed = NULL;
    label_set_fill(&set, profile, sample);
    array_each(label, set.items) {
        append(&packed, label->key, strlen(label->key) + 1);
        append(&packed, label->value, strlen(label->value) + 1);
    }
    array_push(packed, '\0');
    size_t size = array_length(packed);
    uint64_t key = hash_bytes(packed, size);
    if (!summaries_labels(summaries, key) && !shared_table_put(summaries->table, key, packed, size))
        map_put_pointer(&summaries->unshared, key, xmemdup(packed, size));
    return key;
}

/* Gives an array. */
static struct summary_row *sum_rows(struct summaries *summaries, const struct profile *profile)
{
    struct summary_row *rows = NULL;
    AUTO(map_free) struct map indexes = {0};
    uint32_t rate = profile_info(profile)->rate;
    each_total(total, profile) {
        enum time_kind kind = sample_time_kind(profile, total);
        uint64_t key = (uint64_t)total->origin << 32 | total->state << 8 | kind;
        const uint64_t *known = map_find(&indexes, key);
        size_t index = known ? *known : array_length(rows);
        if (index == array_length(rows)) {
            map_put(&indexes, key, index);
            array_push(rows, (struct summary_row){keep_labels(summaries, profile, total), 0, kind});
        }
        rows[index].nanoseconds += total->value ?: rate ? total->count * (SECOND / rate) : 0;
    }
    return rows;
}

static const char *host_of(const struct summaries *summaries, uint64_t labels)
{
    return packed_labels_get(summaries_labels(summaries, labels), LABEL_HOST);
}

static void summarize(struct summaries *summaries, const struct profile *profile)
{
    const struct profile_info *info = profile_info(profile);
    AUTO_ARRAY struct summary_row *rows =
        mode_is_time(info->mode) ? sum_rows(summaries, profile) : NULL;
    struct window_summary summary = {
        .start = info->start_unix,
        .duration = info->duration,
        .length = profile_info_length(info),
        .lost = info->rate ? losses_lost(&info->losses) * (SECOND / info->rate) : 0,
        .mode = info->mode,
        .row_count = array_length(rows),
    };
    array_each(row, rows)
        if (strcmp(host_of(summaries, row->labels), host_of(summaries, summary.host_labels)) > 0)
            summary.host_labels = row->labels;
    array_clear(summaries->last);
    append(&summaries->last, &summary, sizeof(summary));
    array_each(row, rows)
        append(&summaries->last, row, sizeof(*row));
}

static uint64_t key_of(const struct window_file *window)
{
    return hash_bytes(window->name, strlen(window->name));
}

const struct window_summary *summaries_get(struct summaries *summaries, const struct store *store,
                                           const struct window_file *window, struct error *err)
{
    const struct window_summary *known = shared_table_get(summaries->table, key_of(window));
    if (known)
        return known;
    AUTO(input_deinit) struct input input = {summaries->max_memory, .wants_only_sums = true};
    if (!window_read(store, window, &input, err))
        return NULL;
    summarize(summaries, input.profile);
    /* Had a set of its labels found no room, neither would this. */
    shared_table_put(summaries->table, key_of(window), summaries->last,
                     array_length(summaries->last));
    return (const struct window_summary *)summaries->last;
}

/* Each reader has an order of its own, so that two seldom read the same window, whichever queries
 * they work for. */
static void read_shuffled(struct summaries *summaries, const struct store *store,
                          const struct window_file **missing)
{
    uint64_t random = getpid();
    for (size_t left = array_length(missing); left && !shared_table_is_full(summaries->table);) {
        random = hash_bytes(&random, sizeof(random));
        const struct window_file **chosen = &missing[random % left];
        summaries_get(summaries, store, *chosen, &(struct error){0});
        *chosen = missing[--left];
    }
}

static size_t usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : MOST_READERS;
}

void summaries_prepare(struct summaries *summaries, const struct store *store,
                       const struct window_file *windows)
{
    AUTO_ARRAY const struct window_file **missing = NULL;
    array_each(window, windows)
        if (!shared_table_get(summaries->table, key_of(window)))
            array_push(missing, window);
    size_t readers = MIN(array_length(missing) / WINDOWS_PER_READER, MOST_READERS);
    if (!readers || shared_table_is_full(summaries->table))
        return;
    AUTO_ARRAY pid_t *helpers = NULL;
    for (size_t left = MIN(readers, usable_cpus()); left > 1; left--) {
        pid_t pid = fork();
        if (pid == 0) {
            read_shuffled(summaries, store, missing);
            _exit(0);
        }
        if (pid > 0)
            array_push(helpers, pid);
    }
    read_shuffled(summaries, store, missing);
    array_each(pid, helpers)
        TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
}
