/* Reshapes windows to Pyroscope's rules, and sends them as pprof. */
#include "fleet/pyroscope.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "base/util.h"
#include "fleet/labels.h"
#include "formats/pprof.h"
#include "profile/copier.h"

/* The server's defaults are 16,000 samples and a burst of 2 MB, 1,000 frames, and 30 labels (some
 * of which it adds itself) with values of 2,048 bytes. */
#define MAX_SAMPLES 16000
#define MAX_BYTES (1500 * KIB)
#define MAX_LABELS 20
#define MAX_LABEL_KEY 256
#define MAX_LABEL_VALUE 2048
/* No less than pprof takes for these, before compression. */
#define SAMPLE_BYTES (32 + MAX_LABELS * 10)
#define BYTES_PER_FRAME_IN_STACK 3
#define DEFAULT_APPLICATION "python"

struct placed_sample {
    const char *service;
    const struct sample *sample;
};

struct splitter {
    const struct profile *window;
    struct pyroscope_part *parts; /* array; the last is being filled */
    struct copier copier;
    struct label_set labels;
    size_t samples, sample_bytes; /* in the last part */
};

/* A new string of letters, digits, underscores and `others`. */
static char *sanitize(const char *text, const char *others)
{
    char *clean = xasprintf("%.*s", MAX_LABEL_KEY, text);
    for (char *at = clean; *at; at++)
        if ((*at & 0x80) || (!isalnum(*at) && !strchr(others, *at)))
            *at = '_';
    return clean;
}

static struct label convert_label(struct profile *part, const struct text_label *label)
{
    /* Keys start with a letter here, as those with two underscores are the server's own. */
    AUTO_FREE char *clean = sanitize(label->key, "");
    AUTO_FREE char *key = xasprintf("%s%s", isalpha(*clean) ? "" : "label_", clean);
    size_t length = strnlen(label->value, MAX_LABEL_VALUE);
    while ((label->value[length] & 0xc0) == 0x80)
        length--;
    return (struct label){profile_intern_string(part, key),
                          profile_intern_text(part, label->value, length)};
}

/* Each set of labels becomes a series, so those that name a process or a thread stay behind. */
static bool is_sent(const char *key)
{
    static const char *const held_back[] = {
        PPROF_LABEL_PID, PPROF_LABEL_TID, PPROF_LABEL_THREAD_NAME, PPROF_LABEL_STATE, LABEL_SERVICE,
    };
    for (size_t i = 0; i < COUNT_OF(held_back); i++)
        if (text_equal(key, held_back[i]))
            return false;
    return true;
}

static void add_sample(struct splitter *splitter, struct sample sample)
{
    struct profile *part = splitter->copier.to;
    struct label labels[MAX_LABELS];
    size_t count = 0;
    label_set_fill(&splitter->labels, splitter->window, &sample);
    array_each(label, splitter->labels.items)
        if (count < MAX_LABELS && is_sent(label->key))
            labels[count++] = convert_label(part, label);

    struct origin origin = {.labels = profile_intern_labels(part, labels, count)};
    sample.origin = profile_intern_origin(part, &origin);
    sample.stack = copier_stack(&splitter->copier, sample.stack, (struct stack){0});
    sample.state = THREAD_RUNNING;
    profile_add(part, &sample);
    splitter->samples++;
    splitter->sample_bytes +=
        SAMPLE_BYTES + BYTES_PER_FRAME_IN_STACK * profile_stack(part, sample.stack).depth;
}

/* Parts start a millisecond apart: to the server, two profiles with the same labels and time are
 * copies of one. */
static void start_part(struct splitter *splitter, const char *service)
{
    struct pyroscope_part part = {sanitize(*service ? service : DEFAULT_APPLICATION, "-./"),
                                  profile_create()};
    copier_deinit(&splitter->copier);
    copier_init(&splitter->copier, splitter->window, part.profile);
    copier_info(&splitter->copier);
    struct profile_info *info = profile_edit_info(part.profile);
    info->start_unix += array_length(splitter->parts) * MILLISECOND;
    if (splitter->parts)
        info->losses = (struct losses){0};
    array_push(splitter->parts, part);
    splitter->samples = splitter->sample_bytes = 0;
}

static bool part_is_full(const struct splitter *splitter)
{
    return splitter->samples == MAX_SAMPLES ||
           splitter->sample_bytes + profile_bytes(splitter->copier.to) > MAX_BYTES;
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_sample *a = left, *b = right;
    return strcmp(a->service, b->service) ?: COMPARE(a->sample, b->sample);
}

struct pyroscope_part *pyroscope_split(const struct profile *window)
{
    struct splitter splitter = {.window = window};
    AUTO_ARRAY struct placed_sample *placed = NULL;
    size_t count;
    const struct sample *totals = profile_totals(window, &count);
    for (size_t i = 0; i < count; i++) {
        label_set_fill(&splitter.labels, window, &totals[i]);
        array_push(placed, (struct placed_sample){label_set_get(&splitter.labels, LABEL_SERVICE),
                                                  &totals[i]});
    }
    array_sort(placed, compare_placed);

    array_each(item, placed) {
        if (item == placed || !text_equal(item->service, item[-1].service) ||
            part_is_full(&splitter))
            start_part(&splitter, item->service);
        add_sample(&splitter, *item->sample);
    }
    copier_deinit(&splitter.copier);
    label_set_deinit(&splitter.labels);
    return splitter.parts;
}

void pyroscope_free_parts(struct pyroscope_part **parts)
{
    array_each(part, *parts) {
        free(part->application);
        profile_destroy(part->profile);
    }
    array_free(*parts);
}

bool pyroscope_send(const struct server *server, const struct pyroscope_part *part,
                    struct error *err)
{
    const struct profile_info *info = profile_info(part->profile);
    AUTO_FREE char *name = http_encode(part->application);
    AUTO_FREE char *target =
        xasprintf("/%s%singest?name=%s%%7B%%7D&from=%" PRIu64 "&until=%" PRIu64
                  "&format=pprof&sampleRate=%" PRIu32 "&spyName=pybpf",
                  server->path, *server->path ? "/" : "", name, info->start_unix / SECOND,
                  howmany(info->start_unix + info->duration, SECOND), info->rate);
    struct text_buffer buffer;
    pprof_write(part->profile, &(struct pprof_options){0}, text_buffer_open(&buffer));
    AUTO_FREE char *body = text_buffer_close(&buffer);

    AUTO(http_response_deinit) struct http_response response = {0};
    struct http_request request = {.target = target, .body = body, .body_size = buffer.size};
    if (http_post(server, &request, &response, err))
        return true;
    if (response.status == 400 || response.status == 413 || response.status == 422)
        err->code = EINVAL;
    return false;
}
