/* The file holds the graph twice: drawn, for viewers that run no script, and as data from which
 * assets/flamegraph.js redraws it. Only the data has the frames that are too narrow to see. */
#include <inttypes.h>
#include <math.h>

#include "analysis/call_tree.h"
#include "analysis/compare.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/escape.h"
#include "formats/format.h"

EMBED_FILE(flamegraph_script, "user/formats/assets/flamegraph.js");
EMBED_FILE(flamegraph_style, "user/formats/assets/flamegraph.css");

/* In pixels. */
#define WIDTH 1200
#define MARGIN 12
#define HEADER_HEIGHT 84
#define ROW_HEIGHT 18
#define CHARACTER_WIDTH 6.7
#define NARROWEST 0.1

#define MOST_FRAMES_DRAWN 20000
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)

/* Families of colours beside those of enum frame_kind. */
#define LIBRARY_FAMILY (FRAME_PROCESS + 1)
#define AWAIT_FAMILY (FRAME_PROCESS + 2)

struct flamegraph {
    struct call_tree tree;
    const char *title;
    const char *subtitle;
    enum profile_mode mode;
    /* Of SIDE_BASELINE with SIDE_MAIN, or NULL. It colours each frame by its growth. The width is
     * then that of both sides together, so code that only one side ran is there to see. */
    const struct comparison *comparison;
    FILE *out;
    uint32_t greatest_depth;
    bool has_family[AWAIT_FAMILY + 1];
};

/* Hues are in degrees; the rest runs from 0 to 1. Black text is readable on all of them. */
static const struct colour_family {
    double hue, hue_range, saturation, lightness, lightness_range;
} families[] = {
    [FRAME_PYTHON] = {16, 34, 0.92, 0.63, 0.11},  [FRAME_NATIVE] = {178, 30, 0.58, 0.60, 0.12},
    [FRAME_KERNEL] = {256, 20, 0.62, 0.74, 0.08}, [FRAME_GC] = {112, 0, 0.48, 0.62, 0},
    [FRAME_WAIT] = {222, 0, 0.45, 0.74, 0.08},    [FRAME_MARKER] = {348, 0, 0.85, 0.74, 0},
    [FRAME_THREAD] = {40, 0, 0.12, 0.80, 0.04},   [FRAME_PROCESS] = {40, 0, 0.10, 0.74, 0.04},
    [LIBRARY_FAMILY] = {62, 0, 0.45, 0.62, 0.08}, [AWAIT_FAMILY] = {305, 0, 0.45, 0.76, 0.08},
};

/* Gives 0xRRGGBB. */
static uint32_t from_hsl(double hue, double saturation, double lightness)
{
    double reach = saturation * fmin(lightness, 1 - lightness);
    uint32_t colour = 0;
    for (int turn = 12; turn > 0; turn -= 4) { /* red, green, blue */
        double phase = fmod(turn + hue / 30, 12);
        double level = lightness - reach * fmax(-1, fmin(fmin(phase - 3, 9 - phase), 1));
        colour = colour << 8 | (uint32_t)lround(255 * level);
    }
    return colour;
}

static double fraction_of(const char *text, size_t length)
{
    return (double)(hash_bytes(text, length) & UINT16_MAX) / UINT16_MAX;
}

/* `label` picks a colour in the family. Frames of one file are alike. */
static uint32_t palette_frame(size_t index, const char *label)
{
    const struct colour_family *family = &families[index];
    const char *file = strrchr(label, '(') ?: label + strlen(label);
    double hue = family->hue + family->hue_range * fraction_of(file, strcspn(file, ":)"));
    double lightness =
        family->lightness + family->lightness_range * fraction_of(label, file - label);
    return from_hsl(hue, family->saturation, lightness);
}

/* Blue at -1, grey at 0 and red at 1. */
static uint32_t palette_change(double change)
{
    double strength = sqrt(fmin(fabs(change), 1)); /* so that small changes still show */
    return from_hsl(change > 0 ? 4 : 214, 0.9 * fmin(1, 2 * strength), 0.87 - 0.22 * strength);
}

static struct weight total_of(const struct flamegraph *graph, const struct call_node *node,
                              enum tree_side side)
{
    return call_tree_total(&graph->tree, node, side);
}

static double share(const struct flamegraph *graph, const struct call_node *node,
                    enum tree_side side)
{
    return weight_share(total_of(graph, node, side),
                        total_of(graph, &graph->tree.nodes[CALL_TREE_ROOT], side));
}

static struct change change_of(const struct flamegraph *graph, const struct call_node *node)
{
    return comparison_measure_part(
        graph->comparison, node->depth ? call_tree_label(&graph->tree, node) : NULL,
        total_of(graph, node, SIDE_BASELINE), total_of(graph, node, SIDE_MAIN));
}

/* How much of the graph's width is BEFORE's. */
static double baseline_part(const struct comparison *comparison)
{
    if (!comparison)
        return 0;
    const double *amounts = comparison->whole.amounts;
    return comparison->options.by_share ? 0.5
                                        : amounts[BEFORE] / (amounts[BEFORE] + amounts[AFTER]);
}

/* As a share of the graph's width. */
static double width_of(const struct flamegraph *graph, const struct call_node *node)
{
    double part = baseline_part(graph->comparison);
    return part * share(graph, node, SIDE_BASELINE) + (1 - part) * share(graph, node, SIDE_MAIN);
}

static size_t family_of(const struct flamegraph *graph, const struct call_node *node)
{
    const char *label = call_tree_label(&graph->tree, node);
    if (frame_is_await(node->kind, label))
        return AWAIT_FAMILY;
    return frame_stands_for_library(node->kind, label) ? LIBRARY_FAMILY : node->kind;
}

/* What is new or gone has the full colour, and what doubled or halved two thirds of it. */
static uint32_t colour_of(const struct flamegraph *graph, const struct call_node *node)
{
    if (!graph->comparison)
        return palette_frame(family_of(graph, node), call_tree_label(&graph->tree, node));
    struct change change = change_of(graph, node);
    double ratio = 1 + comparison_own_change(graph->comparison, &change);
    return palette_change(change.significant ? 2 - 4 / (ratio + 1) : 0);
}

static double narrowest_drawn(const struct flamegraph *graph)
{
    for (double narrowest = NARROWEST / GRAPH_WIDTH;; narrowest *= 2) {
        size_t count = 0;
        array_each(node, graph->tree.nodes)
            count += width_of(graph, node) >= narrowest;
        if (count <= MOST_FRAMES_DRAWN || narrowest > 0.5)
            return narrowest;
    }
}

static void put_fitted(const char *label, double pixels, FILE *out)
{
    const char *end = label + strlen(label), *cut = label;
    for (double used = 0; cut < end && used + 2 * CHARACTER_WIDTH <= pixels;)
        used += CHARACTER_WIDTH * (utf8_next(&cut, end) >= 0x2e80 ? 2 : 1);
    AUTO_FREE char *start = xasprintf("%.*s%s", (int)(cut - label), label, cut < end ? "…" : "");
    put_xml_text(start, out);
}

static void put_tooltip(const struct flamegraph *graph, const struct call_node *node)
{
    const struct comparison *comparison = graph->comparison;
    FILE *out = graph->out;
    fputs("<title>", out);
    put_xml_text(call_tree_label(&graph->tree, node), out);
    if (comparison) {
        struct change change = change_of(graph, node);
        fprintf(out, " (%s → %s%s, ", spell_size(comparison, &change, BEFORE).text,
                spell_size(comparison, &change, AFTER).text,
                comparison->has_values || comparison->options.by_share ? "" : " samples");
        fprintf(out, "%s%s", spell_own_change(comparison, &change).text,
                change.significant ? "" : ", within noise");
    } else {
        struct weight total = total_of(graph, node, SIDE_MAIN);
        bool counts = mode_is_time(graph->mode);
        fprintf(
            out, " (%s%s, %.*f%%",
            (counts ? spell_count(total.count) : measure_of(graph->mode)->unit->spell(total.value))
                .text,
            counts ? " samples" : "", node->depth ? 2 : 0, 100 * share(graph, node, SIDE_MAIN));
    }
    fputs(")</title>", out);
}

/* A path in a heap starts with the one above it, which need not be drawn again. */
static const char *drawn_label(const struct flamegraph *graph, const struct call_node *node)
{
    const char *label = call_tree_label(&graph->tree, node);
    if (graph->mode != PROFILE_HEAP || node->depth < 2)
        return label;
    const char *above = call_tree_label(&graph->tree, &graph->tree.nodes[node->parent]);
    return text_starts_with(label, above) && label[strlen(above)] ? label + strlen(above) : label;
}

static void put_frame(const struct flamegraph *graph, const struct call_node *node, double left)
{
    FILE *out = graph->out;
    double x = MARGIN + left * GRAPH_WIDTH, width = width_of(graph, node) * GRAPH_WIDTH;
    uint32_t y = HEADER_HEIGHT + node->depth * ROW_HEIGHT;
    fputs("<g>", out);
    put_tooltip(graph, node);
    fprintf(out,
            "<rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
            "fill=\"#%06" PRIx32 "\"/>",
            x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, colour_of(graph, node));
    if (width > 5 * CHARACTER_WIDTH) {
        fprintf(out, "<text x=\"%.2f\" y=\"%" PRIu32 "\">", x + 4, y + ROW_HEIGHT - 5);
        put_fitted(drawn_label(graph, node), width - 6, out);
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

static void put_frames(const struct flamegraph *graph)
{
    double narrowest = narrowest_drawn(graph);
    /* Where the next frame of each row starts. */
    AUTO_FREE double *lefts = xcalloc(graph->greatest_depth + 2, sizeof(*lefts));
    fputs("<g id=\"frames\">\n", graph->out);
    uint32_t index = CALL_TREE_ROOT;
    do {
        const struct call_node *node = &graph->tree.nodes[index];
        bool visible = width_of(graph, node) >= narrowest;
        if (visible)
            put_frame(graph, node, lefts[node->depth]);
        lefts[node->depth + 1] = lefts[node->depth];
        lefts[node->depth] += width_of(graph, node);
        index = call_tree_next(&graph->tree, index, visible);
    } while (index != CALL_TREE_ROOT);
    fputs("</g>\n", graph->out);
}

/* Gives where the next one goes. */
static double put_legend_entry(const char *name, uint32_t colour, double x, FILE *out)
{
    fprintf(out,
            "<rect x=\"%.0f\" y=\"62\" width=\"10\" height=\"10\" rx=\"2\" fill=\"#%06" PRIx32
            "\"/><text x=\"%.0f\" y=\"71\">%s</text>\n",
            x, colour, x + 14, name);
    return x + 30 + CHARACTER_WIDTH * (double)strlen(name);
}

static void put_legend(const struct flamegraph *graph)
{
    static const char *const names[] = {
        [FRAME_PYTHON] = "Python",
        [FRAME_NATIVE] = "Native",
        [FRAME_KERNEL] = "Kernel",
        [FRAME_GC] = "GC",
        [FRAME_WAIT] = "Waiting",
        [FRAME_MARKER] = "Incomplete",
        [LIBRARY_FAMILY] = "Library",
        [AWAIT_FAMILY] = "Awaiting (suspended tasks, each counted like a thread)",
    };
    double x = MARGIN;
    if (graph->comparison) {
        x = put_legend_entry("Grew", palette_change(1), x, graph->out);
        x = put_legend_entry("Within noise", palette_change(0), x, graph->out);
        put_legend_entry("Shrank", palette_change(-1), x, graph->out);
        return;
    }
    for (size_t family = 0; family < COUNT_OF(names); family++)
        if (names[family] && graph->has_family[family])
            x = put_legend_entry(names[family], palette_frame(family, ""), x, graph->out);
}

static void put_header(const struct flamegraph *graph)
{
    FILE *out = graph->out;
    fprintf(out, "<g id=\"header\"><rect class=\"page\" width=\"100%%\" height=\"%d\"/>\n",
            HEADER_HEIGHT - 2);
    fprintf(out, "<text id=\"title\" x=\"%d\" y=\"27\">", MARGIN);
    put_xml_text(graph->title, out);
    fprintf(out, "</text>\n<text id=\"subtitle\" x=\"%d\" y=\"48\">", MARGIN);
    put_xml_text(graph->subtitle, out);
    fputs("</text>\n", out);
    put_legend(graph);
    fputs("</g>\n", out);
}

/* The script's `Row` type names the columns. */
static void put_row(struct json *json, const struct flamegraph *graph, const struct call_node *node)
{
    json_begin_array(json, NULL);
    json_put_uint(json, NULL, node->depth);
    json_put_uint(json, NULL, node->label);
    json_put_uint(json, NULL, colour_of(graph, node));
    const struct comparison *comparison = graph->comparison;
    for (int side = 0; side < (comparison ? SIDE_COUNT : 1); side++) {
        double scale = comparison ? comparison->scales[side == SIDE_MAIN ? AFTER : BEFORE] : 1;
        json_put_uint(json, NULL, total_of(graph, node, side).count);
        fprintf(json_value(json, NULL), "%.0f", scale * (double)total_of(graph, node, side).value);
    }
    if (comparison)
        json_put_uint(json, NULL, change_of(graph, node).significant);
    json_end(json);
}

static void put_data(const struct flamegraph *graph)
{
    const struct call_tree *tree = &graph->tree;
    struct json json = {.out = graph->out, .line_depth = 2, .compact = true};
    fputs("<script id=\"data\" type=\"application/json\">", graph->out);
    json_begin_object(&json, NULL);
    json_put_uint(&json, "margin", MARGIN);
    json_put_uint(&json, "rowHeight", ROW_HEIGHT);
    json_put_string(&json, "unit", measure_of(graph->mode)->unit->name);
    json_put_string(&json, "counted", measure_of(graph->mode)->unit->counted);
    json_put_bool(&json, "differential", graph->comparison);
    fprintf(json_value(&json, "baselinePart"), "%.17g", baseline_part(graph->comparison));
    json_begin_array(&json, "labels");
    array_each(label, tree->labels.items) {
        AUTO_FREE char *printable = text_printable(label->data);
        json_put_string(&json, NULL, printable);
    }
    json_end(&json);
    json_begin_array(&json, "rows");
    put_row(&json, graph, &graph->tree.nodes[CALL_TREE_ROOT]);
    for (uint32_t index = CALL_TREE_ROOT; (index = call_tree_next(tree, index, true));)
        put_row(&json, graph, &graph->tree.nodes[index]);
    json_end(&json);
    json_end(&json);
    fputs("</script>\n", graph->out);
}

/* `baseline` is NULL unless there is a comparison. */
static void draw(struct flamegraph *graph, const struct profile *profile,
                 const struct profile *baseline)
{
    FILE *out = graph->out;
    graph->mode = profile_info(profile)->mode;
    call_tree_init(&graph->tree, profile, baseline);
    array_each(node, graph->tree.nodes) {
        graph->greatest_depth = MAX(graph->greatest_depth, node->depth);
        graph->has_family[family_of(graph, node)] = true;
    }
    uint32_t height = HEADER_HEIGHT + (graph->greatest_depth + 1) * ROW_HEIGHT + MARGIN;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32
            "\" viewBox=\"0 0 %d %" PRIu32 "\">\n<style><![CDATA[\n%s]]></style>\n"
            "<rect class=\"page\" width=\"100%%\" height=\"100%%\"/>\n",
            WIDTH, height, WIDTH, height, flamegraph_style);
    put_frames(graph);
    if (array_length(graph->tree.nodes) == 1)
        fprintf(out, "<text id=\"empty\" x=\"%d\" y=\"%d\">No samples were taken.</text>\n", MARGIN,
                HEADER_HEIGHT + ROW_HEIGHT - 5);
    put_header(graph);
    put_data(graph);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);
    call_tree_deinit(&graph->tree);
}

void write_diff_flamegraph(const struct comparison *comparison, FILE *out)
{
    AUTO_FREE char *basis =
        comparison->options.by_share ? xstrdup("by share") : spell_basis(comparison);
    AUTO_FREE char *title = xasprintf("What grew and what shrank%s%s", *basis ? ", " : "", basis);
    AUTO_FREE char *old = profile_summary(comparison->matched[BEFORE]);
    AUTO_FREE char *new = profile_summary(comparison->matched[AFTER]);
    AUTO_FREE char *subtitle = xasprintf("Before: %s. After: %s.", old, new);
    struct flamegraph graph = {
        .title = title, .subtitle = subtitle, .comparison = comparison, .out = out};
    draw(&graph, comparison->matched[AFTER], comparison->matched[BEFORE]);
}

/* Their time over the time that went by is how many there were. */
static char *spell_mean_tasks(const struct profile *profile)
{
    uint64_t time = 0, length = profile_info_length(profile_info(profile));
    each_total(total, profile)
        time += stack_is_of_task(profile, total->stack) ? total->value : 0;
    if (!time || !length)
        return xstrdup("");
    double mean = (double)time / (double)length;
    if (mean < 10)
        return xasprintf("; %.2g tasks waiting on average", mean);
    return xasprintf("; %s tasks waiting on average", spell_count(llround(mean)).text);
}

bool write_flamegraph(const struct profile *profile, UNUSED const struct format_options *options,
                      FILE *out, UNUSED struct error *err)
{
    const char *title = profile_string(profile, profile_info(profile)->title);
    AUTO_FREE char *summary = profile_summary(profile);
    AUTO_FREE char *tasks = spell_mean_tasks(profile);
    AUTO_FREE char *subtitle = xasprintf("%s%s", summary, tasks);
    struct flamegraph graph = {
        .title = *title ? title : "Flame graph", .subtitle = subtitle, .out = out};
    draw(&graph, profile, NULL);
    return true;
}
