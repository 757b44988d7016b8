#include "profile/extent.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/util.h"

static const char *const kind_names[] = {
    [EXTENT_UNKNOWN] = "unknown",
    [EXTENT_SLICE] = "slice",
    [EXTENT_RUN] = "run",
};

struct extent_text extent_spell(struct profile_extent extent)
{
    struct extent_text spelled = {0};
    /* A precision of 0 spells 0 as nothing. */
    if (extent.kind || extent.series)
        snprintf(spelled.text, sizeof(spelled.text), "%s%s%.0" PRIu64 "%s%.0" PRIu64,
                 kind_names[extent.kind], extent.series ? "/" : "", extent.series,
                 extent.windows ? "/" : "", extent.windows);
    return spelled;
}

struct profile_extent extent_parse(const char *text)
{
    struct profile_extent extent = {0};
    char *rest = strchrnul(text, '/');
    for (size_t kind = 0; kind < COUNT_OF(kind_names); kind++)
        if (text_starts_with(text, kind_names[kind]) && text + strlen(kind_names[kind]) == rest)
            extent.kind = kind;
    if (*rest == '/')
        extent.series = strtoull(rest + 1, &rest, 10);
    if (*rest == '/')
        extent.windows = strtoull(rest + 1, NULL, 10);
    return extent;
}
