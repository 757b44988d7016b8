#include "analysis/lens.h"

#include <regex.h>

#include "analysis/idle_threads.h"
#include "analysis/own_stack.h"
#include "base/array.h"
#include "base/interner.h"
#include "base/text.h"
#include "profile/copier.h"
#include "profile/names.h"

#define MOST_NAMES_SHOWN 4
#define STACK_DROPPED UINT32_MAX

enum frame_match {
    MATCHES_FOCUS = 1 << 0,
    MATCHES_IGNORE = 1 << 1,
};

struct lens_pass {
    const struct lens *lens;
    struct copier copier;
    struct own_code own;
    struct own_stack shown;
    struct map idle;
    uint8_t *matches; /* by frame: enum frame_match */
    stack_id *stacks; /* by stack: 1 + the new one, STACK_DROPPED, or 0 until it is known */
};

static void pass_deinit(struct lens_pass *pass)
{
    copier_deinit(&pass->copier);
    own_code_deinit(&pass->own);
    own_stack_deinit(&pass->shown);
    map_free(&pass->idle);
    free(pass->matches);
    free(pass->stacks);
}

/* A frame goes by its label, with and without the line, and by its bare name and its whole path. */
static bool frame_matches(const regex_t *pattern, const struct profile *profile, struct frame frame)
{
    AUTO_FREE char *line = frame_label(profile, &frame);
    frame.line = 0;
    AUTO_FREE char *function = frame_label(profile, &frame);
    const char *const texts[] = {line, function, profile_string(profile, frame.name),
                                 profile_string(profile, frame.file)};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i] && regexec(pattern, texts[i], 0, NULL, 0) == 0)
            return true;
    return false;
}

static void mark_matches(struct lens_pass *pass, const char **patterns, enum frame_match mark)
{
    const struct profile *profile = pass->copier.from;
    array_each(text, patterns) {
        regex_t pattern;
        if (regcomp(&pattern, *text, REG_EXTENDED | REG_NOSUB))
            out_of_memory();
        for (frame_id id = 1; id < profile_frame_count(profile); id++)
            if (frame_matches(&pattern, profile, *profile_frame(profile, id)))
                pass->matches[id] |= mark;
        regfree(&pattern);
    }
}

static stack_id translate_stack(struct lens_pass *pass, stack_id id)
{
    struct copier *copier = &pass->copier;
    struct stack stack = profile_stack(copier->from, id);
    unsigned matches = pass->lens->focus ? 0 : MATCHES_FOCUS;
    for (size_t i = 0; i < stack.depth; i++)
        matches |= pass->matches[stack.frames[i]];
    if (matches != MATCHES_FOCUS)
        return STACK_DROPPED;
    if (!pass->lens->own)
        return 1 + copier_stack(copier, id, (struct stack){0});
    own_stack_fill(&pass->shown, &pass->own, copier->from, stack);
    array_each(frame, pass->shown.frames)
        *frame = copier_frame(copier, *frame);
    stack = own_stack_finish(&pass->shown, copier->from, copier->to);
    return 1 + profile_intern_stack(copier->to, stack.frames, stack.depth);
}

static void add_sample(void *context, const struct sample *from)
{
    struct lens_pass *pass = context;
    if (map_find(&pass->idle, idle_key(from)))
        return;
    stack_id *stack = &pass->stacks[from->stack];
    *stack = *stack ?: translate_stack(pass, from->stack);
    if (*stack == STACK_DROPPED)
        return;
    struct sample sample = *from;
    sample.stack = *stack - 1;
    profile_add(pass->copier.to, &sample);
}

/* The definition is partly a guess, so the reader is told what it came to. */
static void put_own_names(const struct profile *narrowed, FILE *out)
{
    AUTO(interner_free) struct interner names = {0};
    for (frame_id id = 1; id < profile_frame_count(narrowed); id++) {
        const struct frame *frame = profile_frame(narrowed, id);
        AUTO_FREE char *name = frame_library(narrowed, frame);
        if (*name && frame->kind == FRAME_PYTHON)
            interner_add(&names, name, strlen(name));
    }
    uint32_t count = interner_count(&names);
    fputs(count ? "own code: " : "no own code was found", out);
    array_each(name, names.items)
        if (name < names.items + MOST_NAMES_SHOWN)
            fprintf(out, "%s%s", name > names.items ? ", " : "", (const char *)name->data);
    if (count > MOST_NAMES_SHOWN)
        fprintf(out, " and %u more", count - MOST_NAMES_SHOWN);
}

static void set_title(const struct lens *lens, const struct profile *from, struct profile *to)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fputs(profile_string(from, profile_info(from)->title), out);
    if (lens_drops_samples(lens))
        fprintf(out, "%s%s of %s %ss chosen", ftell(out) ? "; " : "",
                spell_count(profile_ticks(to)).text, spell_count(profile_ticks(from)).text,
                profile_unit(from)->counted);
    if (lens->own) {
        fputs(ftell(out) ? "; " : "", out);
        put_own_names(to, out);
    }
    AUTO_FREE char *title = text_buffer_close(&buffer);
    profile_edit_info(to)->title = profile_intern_string(to, title);
}

static void move_lifetimes(const struct lens_pass *pass, struct lifetime **lifetimes)
{
    AUTO_ARRAY struct lifetime *old = TAKE(*lifetimes);
    for (stack_id id = 0; id < array_length(old); id++)
        if (pass->stacks[id] && pass->stacks[id] != STACK_DROPPED)
            lifetimes_extend(lifetimes, pass->stacks[id] - 1, old[id]);
}

static void pass_init(struct lens_pass *pass, const struct lens *lens, const struct profile *from,
                      struct profile *to)
{
    *pass = (struct lens_pass){
        .lens = lens,
        .own.named = lens->own_names,
        .matches = xcalloc(profile_frame_count(from), sizeof(*pass->matches)),
        .stacks = xcalloc(profile_stack_count(from), sizeof(*pass->stacks)),
    };
    copier_init(&pass->copier, from, to);
    copier_info(&pass->copier);
    for (origin_id id = 0; id < profile_origin_count(from); id++)
        copier_origin(&pass->copier, id);
    own_code_update(&pass->own, from);
    mark_matches(pass, lens->focus, MATCHES_FOCUS);
    mark_matches(pass, lens->ignore, MATCHES_IGNORE);
    if (lens->skip_idle_threads)
        idle_threads_find(&pass->idle, &pass->own, from);
}

/* `lifetimes` may be NULL. `err` is needed only with the timeline. */
static struct profile *apply(const struct lens *lens, const struct profile *profile,
                             bool with_timeline, struct lifetime **lifetimes, struct error *err)
{
    AUTO(profile_destroyp) struct profile *narrowed = profile_create();
    AUTO(pass_deinit) struct lens_pass pass;
    pass_init(&pass, lens, profile, narrowed);
    if (!with_timeline) {
        each_total(total, profile)
            add_sample(&pass, total);
    } else if (!profile_keep_timeline(narrowed, err) ||
               !profile_replay(profile, add_sample, &pass, err) ||
               !profile_check_timeline(narrowed, err)) {
        return NULL;
    }
    copier_incidents(&pass.copier);
    set_title(lens, profile, narrowed);
    if (lifetimes)
        move_lifetimes(&pass, lifetimes);
    return TAKE(narrowed);
}

struct profile *lens_apply_to_totals(const struct lens *lens, const struct profile *profile)
{
    return apply(lens, profile, false, NULL, NULL);
}

struct profile *lens_apply(const struct lens *lens, const struct profile *profile,
                           struct error *err)
{
    return apply(lens, profile, profile_has_timeline(profile), NULL, err);
}

bool lens_narrow(const struct lens *lens, struct profile **profile, struct lifetime **lifetimes,
                 struct error *err)
{
    if (lens_is_plain(lens))
        return true;
    struct profile *narrowed =
        apply(lens, *profile, profile_has_timeline(*profile), lifetimes, err);
    if (!narrowed)
        return false;
    profile_destroy(*profile);
    *profile = narrowed;
    if (profile_ticks(narrowed))
        return true;
    error_set(err, "no sample is left by%s%s%s", lens->focus ? " --focus" : "",
              lens->ignore ? " --ignore" : "",
              lens->skip_idle_threads ? " --skip-idle-threads" : "");
    return error_remedy(err, "see what there is without %s",
                        !!lens->focus + !!lens->ignore + lens->skip_idle_threads > 1 ? "them"
                                                                                     : "it");
}
