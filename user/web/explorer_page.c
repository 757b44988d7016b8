#include "web/explorer_page.h"

#include "base/util.h"
#include "web/viewer.h"

#define ASSETS "user/web/assets/explorer/"

EMBED_FILE(explorer_body, ASSETS "body.html");

void explorer_write_page(FILE *out)
{
    viewer_write_variant(&(struct page_variant){.body = explorer_body}, out);
}

void explorer_write_viewer(FILE *out)
{
    viewer_write_variant(&(struct page_variant){0}, out);
}
