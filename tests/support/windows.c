/* Builds windows from folded text. */
#include "support/windows.h"

#include <glob.h>

#include "profile/copier.h"
#include "store/store.h"
#include "support/test.h"

static origin_id origin_with(struct profile *profile, const char *const *pairs)
{
    AUTO_ARRAY struct label *labels = NULL;
    for (; pairs && *pairs; pairs++) {
        size_t length = strcspn(*pairs, "=");
        array_push(labels, (struct label){profile_intern_text(profile, *pairs, length),
                                          profile_intern_string(profile, *pairs + length + 1)});
    }
    struct origin origin = {.pid = 4242};
    origin.labels = profile_intern_labels(profile, labels, array_length(labels));
    return profile_intern_origin(profile, &origin);
}

struct profile *window_create(uint64_t start)
{
    struct profile *profile = profile_create();
    struct profile_info *info = profile_edit_info(profile);
    info->rate = 100;
    info->sampler = profile_intern_string(profile, "bpf");
    info->start_unix = start;
    info->duration = MINUTE;
    info->losses.torn = 3;
    return profile;
}

void window_add_frame(struct profile *window, const struct frame *frame, const char *const *labels)
{
    frame_id id = profile_intern_frame(window, frame);
    struct sample sample = {.count = 1, .value = SECOND / profile_info(window)->rate};
    sample.stack = profile_intern_stack(window, &id, 1);
    sample.origin = origin_with(window, labels);
    profile_add(window, &sample);
}

void window_store(const char *path, const struct profile *window)
{
    struct error err;
    AUTO(store_close) struct store store;
    struct packed_window packed = window_pack(window);
    keep(packed.bytes);
    cr_assert(store_create(&store, path, &err) && store_add(&store, &packed, &err), "%s",
              err.cause);
}

void add_window(const char *path, const struct made_window *window)
{
    struct error err;
    AUTO(input_deinit) struct input input = {0};
    cr_assert(input_parse(&input, window->folded, strlen(window->folded), &err), "%s", err.cause);
    AUTO(profile_destroyp) struct profile *profile = window_create(window->start);
    struct profile_info *info = profile_edit_info(profile);
    info->mode = window->mode;
    info->rate = window->rate ?: info->rate;
    info->duration = window->length ?: info->duration;
    info->extent = window->extent;
    info->losses.overrun = window->overrun;

    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, input.profile, profile);
    size_t count;
    const struct sample *totals = profile_totals(input.profile, &count);
    for (size_t i = 0; i < count; i++) {
        struct sample sample = totals[i];
        sample.value = sample.count * SECOND / info->rate;
        sample.stack = copier_stack(&copier, sample.stack, (struct stack){0});
        sample.origin = origin_with(profile, window->labels);
        profile_add(profile, &sample);
    }
    window_store(path, profile);
}

const char **window_paths(const char *store)
{
    glob_t found = {0};
    glob(textf("%s/pybpf-*Z-*.pb.gz", store), 0, NULL, &found);
    const char **paths = keep(xcalloc(found.gl_pathc + 1, sizeof(*paths)));
    for (size_t i = 0; i < found.gl_pathc; i++)
        paths[i] = textf("%s", found.gl_pathv[i]);
    globfree(&found);
    return paths;
}

size_t window_count(const char *store)
{
    size_t count = 0;
    for (const char **path = window_paths(store); *path; path++)
        count++;
    return count;
}

const char *report_raw(const struct process *pybpf)
{
    assert_status(pybpf, 0);
    return pybpf->out;
}

const char *pprof_raw(const char *path)
{
    struct process *go = RUN(require_tool("go"), "tool", "pprof", "-raw", path);
    assert_status(go, 0);
    return go->out;
}
