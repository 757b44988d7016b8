/* The web viewer and a profile, in one file. */
#include "formats/viewer.h"
#include "formats/writers.h"

bool write_html(const struct profile *profile, const struct format_options *options, FILE *out,
                struct error *err)
{
    AUTO_SLICES struct slice *slices = slices_cut(profile, options->windows, err);
    if (!slices)
        return false;
    struct viewer_data data = {
        .profile = profile,
        .slices = slices,
        .sources = options->sources,
        .no_source = options->sources ? "This file's text could not be read."
                                      : "Write the page with --source to see the code here.",
    };
    viewer_write_page(&data, out);
    return true;
}
