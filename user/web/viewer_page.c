/* Puts the viewer's page together. Its modules go in as they are, through an import map, so there
 * is nothing to bundle. */
#include "web/viewer.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/array.h"
#include "base/json.h"
#include "base/util.h"

#define ASSETS "user/web/assets/viewer/"

EMBED_FILE(viewer_body, ASSETS "body.html");
EMBED_FILE(viewer_colours, ASSETS "colours.css");
EMBED_FILE(viewer_layout, ASSETS "layout.css");
EMBED_FILE(viewer_tables, ASSETS "tables.css");

/* clang-format off */
#define EACH_MODULE(DO) \
    DO(choices) DO(compare) DO(decode) DO(details) DO(dom) DO(extent) DO(feed) DO(filters) \
    DO(flame) DO(flame_paint) DO(functions) DO(header) DO(incidents) DO(main) DO(model) \
    DO(pprof) DO(rows) DO(selection) DO(source) DO(spell) DO(strip) DO(table) DO(tasks) \
    DO(totals) DO(tree) DO(view) DO(census)
/* clang-format on */
#define EMBED_MODULE(name) EMBED_FILE(viewer_##name##_js, ASSETS #name ".js");
#define LIST_MODULE(name) {"viewer/" #name ".js", viewer_##name##_js},

EACH_MODULE(EMBED_MODULE)

static const struct page_module modules[] = {EACH_MODULE(LIST_MODULE)};

static void put_base64(const void *data, size_t size, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(3, size - at);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            fputc_unlocked(i <= count ? digits[(group >> (18 - 6 * i)) & 63] : '=', out);
    }
}

/* Only our own scripts run, no string can become markup, and nothing is fetched from elsewhere. */
static void put_head(const char *nonce, bool served, const char *style, FILE *out)
{
    fprintf(out,
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; connect-src '%s'; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width\">\n"
            "<title>pybpf</title>\n<link rel=\"icon\" href=\"data:,\">\n"
            "<style nonce=\"%s\">\n%s%s%s%s</style>\n",
            nonce, nonce, served ? "self" : "none", nonce, viewer_colours, viewer_layout,
            viewer_tables, style);
}

static void put_module(struct json *json, const struct page_module *module)
{
    fputs("\"data:text/javascript;base64,", json_value(json, module->name));
    put_base64(module->code, strlen(module->code), json->out);
    fputc('"', json->out);
}

static void put_scripts(const char *nonce, const struct page_variant *variant, FILE *out)
{
    struct json json = {.out = out, .line_depth = 2};
    fprintf(out, "<script type=\"importmap\" nonce=\"%s\">", nonce);
    json_begin_object(&json, NULL);
    json_begin_object(&json, "imports");
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        put_module(&json, &modules[i]);
    for (size_t i = 0; i < variant->module_count; i++)
        put_module(&json, &variant->modules[i]);
    json_end(&json);
    json_end(&json);
    fprintf(out,
            "</script>\n<script type=\"module\" nonce=\"%s\">"
            "import { start } from \"%s\"; start();</script>\n",
            nonce, variant->main ?: "viewer/main.js");
}

static void put_page(const struct page_variant *variant, bool served, FILE *out)
{
    uint64_t random[2];
    if (getentropy(random, sizeof(random)) != 0)
        abort(); /* only before Linux 3.17 */
    AUTO_FREE char *nonce = xasprintf("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    put_head(nonce, served, variant->style ?: "", out);
    fputs(variant->body ?: viewer_body, out);
    put_scripts(nonce, variant, out);
}

void viewer_write_variant(const struct page_variant *variant, FILE *out)
{
    put_page(variant, true, out);
}

static void write_with_data(const uint8_t *encoded, FILE *out)
{
    put_page(&(struct page_variant){0}, false, out);
    /* Last, so that a file that was cut short can still say so. */
    fputs("<script id=\"profile\" type=\"application/gzip\">", out);
    put_base64(encoded, array_length(encoded), out);
    fputs("</script>\n", out);
}

void viewer_write_page(const struct viewer_data *data, FILE *out)
{
    AUTO_ARRAY uint8_t *encoded = data ? viewer_encode(data) : NULL;
    if (data)
        write_with_data(encoded, out);
    else
        put_page(&(struct page_variant){0}, true, out);
}

bool write_html(const struct profile *profile, const struct format_options *options, FILE *out,
                struct error *err)
{
    AUTO_WINDOWS struct window *windows = windows_cut(profile, options->windows, err);
    if (!windows)
        return false;
    struct viewer_data data = {
        .profile = profile,
        .windows = windows,
        .presence = options->presence,
        .sources = options->sources,
        .no_source = options->sources
                         ? NO_SOURCE_READ
                         : "Write the page with --source to see the Python files that can be read.",
    };
    viewer_write_page(&data, out);
    return true;
}

uint8_t *viewer_encode_comparison(const struct comparison *comparison, const char *note)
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
    AUTO_FREE char *title =
        xasprintf("%s → %s%s%s", names[0], names[1], note ? "; " : "", note ?: "");
    profile_edit_info(both)->title = profile_intern_string(both, title);
    profile_edit_info(both)->losses = losses;
    struct viewer_data data = {
        .profile = both, .windows = windows, .comparison = comparison, .no_source = ""};
    return viewer_encode(&data);
}

void write_diff_html(const struct comparison *comparison, FILE *out)
{
    AUTO_ARRAY uint8_t *encoded = viewer_encode_comparison(comparison, NULL);
    write_with_data(encoded, out);
}
