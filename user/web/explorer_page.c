#include "web/explorer_page.h"

#include "base/alloc.h"
#include "base/util.h"
#include "web/viewer.h"

#define ASSETS "user/web/assets/explorer/"

EMBED_FILE(explorer_body, ASSETS "body.html");
EMBED_FILE(explorer_shared_style, ASSETS "shared.css");
EMBED_FILE(explorer_first_style, ASSETS "first_page.css");

/* clang-format off */
#define EACH_MODULE(DO) \
    DO(chart) DO(client) DO(conditions) DO(controls) DO(filters) DO(kinds) DO(links) DO(loader) \
    DO(main) DO(marks) DO(period) DO(progress) DO(query_feed) DO(ranking) DO(rates) DO(summary) \
    DO(times) DO(view)
/* clang-format on */
#define EMBED_MODULE(name) EMBED_FILE(explorer_##name##_js, ASSETS #name ".js");
#define LIST_MODULE(name) {"explorer/" #name ".js", explorer_##name##_js},

EACH_MODULE(EMBED_MODULE)

static const struct page_module modules[] = {EACH_MODULE(LIST_MODULE)};

void explorer_write_page(FILE *out)
{
    AUTO_FREE char *style = xasprintf("%s%s", explorer_shared_style, explorer_first_style);
    struct page_variant page = {
        .style = style,
        .body = explorer_body,
        .modules = modules,
        .module_count = COUNT_OF(modules),
        .main = "explorer/main.js",
    };
    viewer_write_variant(&page, out);
}

void explorer_write_viewer(FILE *out)
{
    struct page_variant page = {
        .style = explorer_shared_style,
        .modules = modules,
        .module_count = COUNT_OF(modules),
        .main = "explorer/query_feed.js",
    };
    viewer_write_variant(&page, out);
}
