#include "sampler/sampler.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "sampler/source.h"

struct sampler {
    struct sampler_options options;
    struct target_spec spec;
    struct targets targets;
    struct recorder recorder;
    struct source *source;
    struct losses losses_before; /* the current profile */
    bool running;
};

static struct source *create_source(struct sampler *sampler, struct error *err)
{
    enum sampler_choice choice = sampler->options.choice;
    if (choice == SAMPLER_AUTO || choice == SAMPLER_BPF) {
        struct source *source = bpf_source_create(&sampler->targets, &sampler->recorder, err);
        if (source || choice == SAMPLER_BPF)
            return source;
        log_warning("%s (%s), so polling instead; that is weaker, and a rare stack may be torn, "
                    "while --blocking is exact",
                    err->cause, *err->remedy ? err->remedy : "see 'pybpf doctor'");
    }
    if (sampler->options.unwind.native && choice != SAMPLER_PTRACE)
        log_warning("polling finds native frames only in sleeping threads; --blocking finds all");
    return poll_source_create(&sampler->targets, &sampler->recorder, choice == SAMPLER_PTRACE, err);
}

struct sampler *sampler_create(const struct target_spec *targets,
                               const struct sampler_options *options, struct profile *profile,
                               struct error *err)
{
    AUTO(sampler_destroyp) struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    sampler->options = *options;
    sampler->spec = *targets;
    if (!targets_init(&sampler->targets, &sampler->spec, options->process_frames, err))
        return NULL;
    srand48((long)clock_now());
    recorder_init(&sampler->recorder, &sampler->options, sampler->targets.binaries);
    recorder_use_profile(&sampler->recorder, profile);
    sampler->source = create_source(sampler, err);
    return sampler->source ? TAKE(sampler) : NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->source)
        sampler->source->destroy(sampler->source);
    recorder_deinit(&sampler->recorder);
    targets_deinit(&sampler->targets);
    free(sampler);
}

void sampler_set_consumer(struct sampler *sampler,
                          void (*consume)(void *context, const struct sample *sample),
                          void *context)
{
    sampler->recorder.consume = consume;
    sampler->recorder.context = context;
}

void sampler_set_gil_wait_consumer(struct sampler *sampler, struct gil_wait_consumer consumer)
{
    sampler->recorder.gil_waits = consumer;
}

static void open_profile(struct sampler *sampler, uint64_t start)
{
    struct profile *profile = sampler->recorder.profile;
    struct profile_info *info = profile_edit_info(profile);
    info->mode = sampler->options.idle ? PROFILE_WALL : PROFILE_CPU;
    info->rate = sampler->options.rate;
    info->sampler = profile_intern_string(profile, sampler->source->name);
    info->start = start;
    info->start_unix = clock_unix() - (clock_now() - start);
    sampler->losses_before = sampler->recorder.losses;
}

static void update_profile(struct sampler *sampler, uint64_t now)
{
    struct profile_info *info = profile_edit_info(sampler->recorder.profile);
    const struct losses *all = &sampler->recorder.losses, *before = &sampler->losses_before;
    info->duration = now - info->start;
    info->losses = (struct losses){
        .overrun = all->overrun - before->overrun,
        .torn = all->torn - before->torn,
        .unreadable = all->unreadable - before->unreadable,
        .cut = all->cut - before->cut,
    };
}

void sampler_start(struct sampler *sampler)
{
    uint64_t now = clock_now();
    open_profile(sampler, now);
    sampler->source->start(sampler->source, now);
    sampler->running = true;
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->source->fd;
}

uint64_t sampler_due(const struct sampler *sampler)
{
    return MIN(sampler->source->due, sampler->targets.probe_due);
}

void sampler_work(struct sampler *sampler)
{
    uint64_t now = clock_now();
    sampler->source->work(sampler->source, now);
    targets_run_probes(&sampler->targets, now);
    update_profile(sampler, now);
}

void sampler_switch_profile(struct sampler *sampler, struct profile *next)
{
    uint64_t now = clock_now();
    sampler->source->settle(sampler->source, false);
    update_profile(sampler, now);
    recorder_use_profile(&sampler->recorder, next);
    open_profile(sampler, now);
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler->running)
        return;
    sampler->running = false;
    uint64_t now = clock_now();
    sampler->source->settle(sampler->source, true);
    update_profile(sampler, now);
}

struct sampler_status sampler_status(const struct sampler *sampler)
{
    const struct targets *targets = &sampler->targets;
    return (struct sampler_status){
        .name = sampler->source->name,
        .ended = targets_have_ended(targets, clock_now()),
        .processes = map_length(&targets->pythons),
        .seen = targets->seen,
        .skipped = targets->skipped,
        .kept = sampler->recorder.kept,
        .losses = sampler->recorder.losses,
        .gil_waits_lost = sampler->recorder.gil_waits_lost,
        .python = targets->python,
        .title = targets->title ?: "",
        .refusal = *targets->refusal.cause ? &targets->refusal : NULL,
    };
}
