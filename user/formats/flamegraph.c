/* The file holds the graph twice: drawn, for viewers that run no script, and as data from which
 * assets/flamegraph.js redraws it. Only the data has the frames that are too narrow to see. */
#include "formats/flamegraph.h"

#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/embed.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/escape.h"
#include "formats/palette.h"
#include "formats/writers.h"
#include "profile/call_tree.h"
#include "profile/names.h"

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

struct flamegraph {
    const struct call_tree *tree; /* sorted */
    const char *title;
    const char *subtitle;
    /* Colours each frame by how its share of the whole changed from SIDE_BASELINE to SIDE_MAIN. Its
     * width is the mean of the two shares, so code that only one side ran is there to see. */
    bool differential;
};

struct drawing {
    const struct flamegraph *graph;
    const struct call_node *nodes;
    FILE *out;
    double greatest_change;
    uint32_t greatest_depth;
    bool has_kind[FRAME_PROCESS + 1];
};

static double share(const struct drawing *drawing, const struct call_node *node,
                    enum tree_side side)
{
    return weight_share(node->total[side], drawing->nodes[CALL_TREE_ROOT].total[side]);
}

static double change_of(const struct drawing *drawing, const struct call_node *node)
{
    return share(drawing, node, SIDE_MAIN) - share(drawing, node, SIDE_BASELINE);
}

/* As a share of the graph's width. */
static double width_of(const struct drawing *drawing, const struct call_node *node)
{
    const struct call_node *root = &drawing->nodes[CALL_TREE_ROOT];
    double whole = share(drawing, root, SIDE_MAIN) + share(drawing, root, SIDE_BASELINE);
    double part = share(drawing, node, SIDE_MAIN) + share(drawing, node, SIDE_BASELINE);
    return whole > 0 ? part / whole : 0;
}

static uint32_t colour_of(const struct drawing *drawing, const struct call_node *node)
{
    if (drawing->graph->differential)
        return palette_change(change_of(drawing, node) / drawing->greatest_change);
    return palette_frame(node->kind, call_tree_label(drawing->graph->tree, node));
}

static void survey(struct drawing *drawing)
{
    drawing->greatest_change = 0.05; /* so that mere noise is never drawn in full colour */
    array_each(node, drawing->graph->tree->nodes) {
        drawing->greatest_change = fmax(drawing->greatest_change, fabs(change_of(drawing, node)));
        drawing->greatest_depth = MAX(drawing->greatest_depth, node->depth);
        drawing->has_kind[node->kind] = true;
    }
}

static double narrowest_drawn(const struct drawing *drawing)
{
    for (double narrowest = NARROWEST / GRAPH_WIDTH;; narrowest *= 2) {
        size_t count = 0;
        array_each(node, drawing->graph->tree->nodes)
            count += width_of(drawing, node) >= narrowest;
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

static void put_tooltip(const struct drawing *drawing, const struct call_node *node)
{
    FILE *out = drawing->out;
    fputs("<title>", out);
    put_xml_text(call_tree_label(drawing->graph->tree, node), out);
    fprintf(out, " (%s samples, ", spell_count(node->total[SIDE_MAIN].count).text);
    fprintf(out, "%.*f%%", node->depth ? 2 : 0, 100 * share(drawing, node, SIDE_MAIN));
    if (drawing->graph->differential)
        fprintf(out, "; %+.2f%%", 100 * change_of(drawing, node));
    fputs(")</title>", out);
}

static void put_frame(const struct drawing *drawing, const struct call_node *node, double left)
{
    FILE *out = drawing->out;
    double x = MARGIN + left * GRAPH_WIDTH, width = width_of(drawing, node) * GRAPH_WIDTH;
    uint32_t y = HEADER_HEIGHT + node->depth * ROW_HEIGHT;
    fputs("<g>", out);
    put_tooltip(drawing, node);
    fprintf(out,
            "<rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
            "fill=\"#%06" PRIx32 "\"/>",
            x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, colour_of(drawing, node));
    if (width > 5 * CHARACTER_WIDTH) {
        fprintf(out, "<text x=\"%.2f\" y=\"%" PRIu32 "\">", x + 4, y + ROW_HEIGHT - 5);
        put_fitted(call_tree_label(drawing->graph->tree, node), width - 6, out);
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

static void put_frames(const struct drawing *drawing)
{
    double narrowest = narrowest_drawn(drawing);
    /* Where the next frame of each row starts. */
    AUTO_FREE double *lefts = xcalloc(drawing->greatest_depth + 2, sizeof(*lefts));
    fputs("<g id=\"frames\">\n", drawing->out);
    uint32_t index = CALL_TREE_ROOT;
    do {
        const struct call_node *node = &drawing->nodes[index];
        bool visible = width_of(drawing, node) >= narrowest;
        if (visible)
            put_frame(drawing, node, lefts[node->depth]);
        lefts[node->depth + 1] = lefts[node->depth];
        lefts[node->depth] += width_of(drawing, node);
        index = call_tree_next(drawing->graph->tree, index, visible);
    } while (index != CALL_TREE_ROOT);
    fputs("</g>\n", drawing->out);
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

static void put_legend(const struct drawing *drawing)
{
    static const char *const names[] = {
        [FRAME_PYTHON] = "Python", [FRAME_NATIVE] = "Native", [FRAME_KERNEL] = "Kernel",
        [FRAME_GC] = "GC",         [FRAME_WAIT] = "Waiting",  [FRAME_MARKER] = "Incomplete",
    };
    double x = MARGIN;
    if (drawing->graph->differential) {
        x = put_legend_entry("Grew", palette_change(1), x, drawing->out);
        x = put_legend_entry("Same share", palette_change(0), x, drawing->out);
        put_legend_entry("Shrank", palette_change(-1), x, drawing->out);
        return;
    }
    for (size_t kind = 0; kind < COUNT_OF(names); kind++)
        if (drawing->has_kind[kind])
            x = put_legend_entry(names[kind], palette_frame(kind, ""), x, drawing->out);
}

static void put_header(const struct drawing *drawing)
{
    FILE *out = drawing->out;
    fprintf(out, "<g id=\"header\"><rect class=\"page\" width=\"100%%\" height=\"%d\"/>\n",
            HEADER_HEIGHT - 2);
    fprintf(out, "<text id=\"title\" x=\"%d\" y=\"27\">", MARGIN);
    put_xml_text(drawing->graph->title, out);
    fprintf(out, "</text>\n<text id=\"subtitle\" x=\"%d\" y=\"48\">", MARGIN);
    put_xml_text(drawing->graph->subtitle, out);
    fputs("</text>\n", out);
    put_legend(drawing);
    fputs("</g>\n", out);
}

/* The script's `Row` type names the columns. */
static void put_row(const struct drawing *drawing, const struct call_node *node)
{
    fprintf(drawing->out, "[%" PRIu32 ",%" PRIu32 ",%" PRIu32, node->depth, node->label,
            colour_of(drawing, node));
    for (int side = 0; side < (drawing->graph->differential ? SIDE_COUNT : 1); side++)
        fprintf(drawing->out, ",%" PRIu64 ",%" PRIu64, node->total[side].count,
                node->total[side].nanoseconds);
    fputc(']', drawing->out);
}

static void put_data(const struct drawing *drawing)
{
    const struct call_tree *tree = drawing->graph->tree;
    FILE *out = drawing->out;
    fprintf(out,
            "<script id=\"data\" type=\"application/json\">{\"margin\":%d,\"top\":%d,"
            "\"rowHeight\":%d,\"differential\":%s,\n\"labels\":[",
            MARGIN, HEADER_HEIGHT, ROW_HEIGHT, drawing->graph->differential ? "true" : "false");
    array_each(label, tree->labels.items) {
        AUTO_FREE char *printable = text_printable(label->data);
        if (label != tree->labels.items)
            fputc(',', out);
        put_json_string(printable, out);
    }
    fputs("],\n\"rows\":[", out);
    put_row(drawing, &drawing->nodes[CALL_TREE_ROOT]);
    for (uint32_t index = CALL_TREE_ROOT; (index = call_tree_next(tree, index, true));) {
        fputs(",\n", out);
        put_row(drawing, &drawing->nodes[index]);
    }
    fputs("]}</script>\n", out);
}

static void flamegraph_write(const struct flamegraph *graph, FILE *out)
{
    struct drawing drawing = {.graph = graph, .nodes = graph->tree->nodes, .out = out};
    survey(&drawing);
    uint32_t height = HEADER_HEIGHT + (drawing.greatest_depth + 1) * ROW_HEIGHT + MARGIN;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32
            "\" viewBox=\"0 0 %d %" PRIu32 "\">\n<style><![CDATA[\n%s]]></style>\n"
            "<rect class=\"page\" width=\"100%%\" height=\"100%%\"/>\n",
            WIDTH, height, WIDTH, height, flamegraph_style);
    put_frames(&drawing);
    if (array_length(graph->tree->nodes) == 1)
        fprintf(out, "<text x=\"%d\" y=\"%d\">No samples were taken.</text>\n", MARGIN,
                HEADER_HEIGHT + ROW_HEIGHT - 5);
    put_header(&drawing);
    put_data(&drawing);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);
}

void flamegraph_write_diff(const struct profile *before, const struct profile *after, FILE *out)
{
    AUTO(call_tree_deinit) struct call_tree tree;
    call_tree_init(&tree);
    call_tree_add(&tree, after, SIDE_MAIN);
    call_tree_add(&tree, before, SIDE_BASELINE);
    call_tree_sort(&tree);
    AUTO_FREE char *old = profile_summary(before);
    AUTO_FREE char *new = profile_summary(after);
    AUTO_FREE char *subtitle = xasprintf("Before: %s. After: %s.", old, new);
    flamegraph_write(&(struct flamegraph){&tree, "What grew and what shrank", subtitle, true}, out);
}

bool write_flamegraph(const struct profile *profile, UNUSED const struct format_options *options,
                      FILE *out, UNUSED struct error *err)
{
    AUTO(call_tree_deinit) struct call_tree tree;
    call_tree_init(&tree);
    call_tree_add(&tree, profile, SIDE_MAIN);
    call_tree_sort(&tree);
    const char *title = profile_string(profile, profile_info(profile)->title);
    AUTO_FREE char *summary = profile_summary(profile);
    flamegraph_write(&(struct flamegraph){&tree, *title ? title : "Flame graph", summary, false},
                     out);
    return true;
}
