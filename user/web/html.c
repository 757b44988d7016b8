#include "web/html.h"

#include "base/array.h"
#include "web/viewer.h"

bool write_html(const struct profile *profile, const struct format_options *options, FILE *out,
                struct error *err)
{
    AUTO_WINDOWS struct window *windows = windows_cut(profile, options->windows, err);
    if (!windows)
        return false;
    struct viewer_data data = {
        .profile = profile,
        .windows = windows,
        .sources = options->sources,
        .no_source = "Write the page with --source to see the Python files that can be read.",
    };
    viewer_write_page(&data, out);
    return true;
}

void write_diff_html(const struct comparison *comparison, FILE *out)
{
    struct profile *const *profiles = comparison->matched;
    const char *const *names = comparison->options.names;
    AUTO(profile_destroyp) struct profile *both = profile_create();
    AUTO_WINDOWS struct window *windows = NULL;
    struct losses losses = {0};
    for (size_t side = 0; side < 2; side++) {
        AUTO(copier_deinit) struct copier copier;
        copier_init(&copier, profiles[side], both);
        copier_info(&copier);
        losses_add(&losses, &profile_info(both)->losses);
        array_push(windows, window_of_totals(profiles[side]));
        array_each(sample, array_last(windows).samples) {
            sample->stack = copier_stack(&copier, sample->stack, (struct stack){0});
            sample->origin = copier_origin(&copier, sample->origin);
            sample->value = comparison->has_values ? sample->value : 0;
        }
    }
    AUTO_FREE char *title = xasprintf("%s → %s", names[0], names[1]);
    profile_edit_info(both)->title = profile_intern_string(both, title);
    profile_edit_info(both)->losses = losses;
    struct viewer_data data = {
        .profile = both, .windows = windows, .comparison = comparison, .no_source = ""};
    viewer_write_page(&data, out);
}
