#include "base/fit.h"

#include <ctype.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uniwidth.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"

#define MARK_WIDTH ((int)sizeof(CUT_MARK) - 1)
#define OPENING_WIDTH ((int)sizeof(" (") - 1)
#define LEAST_PART (MARK_WIDTH + 5)

struct room stream_room(FILE *stream)
{
    struct winsize window = {0};
    if (fileno(stream) < 0 || !isatty(fileno(stream)))
        return (struct room){0};
    ioctl(fileno(stream), TIOCGWINSZ, &window);
    return (struct room){window.ws_col ?: 80, window.ws_row ?: 24};
}

/* Steps past one character. */
static int take_width(const char **at, const char *end)
{
    int width = uc_width(utf8_next(at, end), "UTF-8");
    return MAX(width, 0);
}

static int width_between(const char *at, const char *end)
{
    int width = 0;
    while (at < end)
        width += take_width(&at, end);
    return width;
}

/* Where the longest start of that width ends. */
static const char *end_of_head(const char *at, const char *end, int width)
{
    for (const char *next = at; at < end && (width -= take_width(&next, end)) >= 0;)
        at = next;
    return at;
}

/* Where the longest ending of that width starts. */
static const char *start_of_tail(const char *at, const char *end, int width)
{
    for (int excess = width_between(at, end) - width; excess > 0 && at < end;)
        excess -= take_width(&at, end);
    return at;
}

/* The method of "Class.method", or the function of "[lock] in f". */
static const char *last_word(const char *start, const char *end)
{
    while (end > start && end[-1] != '.' && end[-1] != ' ')
        end--;
    return end;
}

/* A new string: the text in `width` columns, and then `suffix`. The end of a name says more than
 * its start, and its last word most. */
static char *join_cut(const char *at, const char *end, int width, const char *suffix)
{
    if (width_between(at, end) <= width)
        return xasprintf("%.*s%s", (int)(end - at), at, suffix);
    int left = MAX(width - MARK_WIDTH, 0), word = width_between(last_word(at, end), end);
    int head = word <= left ? MIN(left / 3, left - word) : left / 3;
    const char *tail = start_of_tail(at, end, left - head);
    return xasprintf("%.*s%.*s%.*s%s", (int)(end_of_head(at, end, head) - at), at, width, CUT_MARK,
                     (int)(end - tail), tail, suffix);
}

/* "Map<I, F>::fold" becomes "Map<>::fold". Python's "<module>" follows no name, and stays. */
static void drop_template_arguments(char *name)
{
    char *out = name;
    for (const char *at = name; *at; at++) {
        bool follows_name = out > name && (isalnum((unsigned char)out[-1]) || out[-1] == ':');
        *out++ = *at;
        if (*at != '<' || !follows_name)
            continue;
        const char *close = at + 1;
        for (int depth = 1; *close; close++)
            if (!(depth += (*close == '<') - (*close == '>' && close[-1] != '-')))
                break;
        if (!*close) {
            memmove(out, at + 1, strlen(at + 1) + 1);
            return;
        }
        at = close - 1;
    }
    *out = '\0';
}

/* Where " (file)" starts, or else the end. */
static const char *find_place(const char *label, const char *end)
{
    for (const char *at = end - 1; at > label && end[-1] == ')'; at--)
        if (at[0] == '(' && at[-1] == ' ')
            return at - 1;
    return end;
}

/* Folders go whole, the outermost first. */
static char *fit_place(const char *place, const char *end, int width)
{
    if (width_between(place, end) <= width)
        return xstrdup(place);
    const char *tail = start_of_tail(place, end, width - OPENING_WIDTH - MARK_WIDTH);
    const char *name = text_base_name(place);
    if (strchr(tail, '/'))
        return xasprintf(" (" CUT_MARK "%s", strchr(tail, '/'));
    if (name > place && OPENING_WIDTH + width_between(name, end) <= width)
        return xasprintf(" (%s", name);
    return xasprintf(" (" CUT_MARK "%s", tail);
}

static void cut_out(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* Of a Rust name without its arguments: "<a::T<> as b::Trait>::f::<>" becomes "a::T<>::f", and a
 * closure is named once, however it is nested or called. */
static void drop_rust_noise(char *name)
{
    for (char *at; (at = strstr(name, "::<>"));)
        cut_out(at, at + strlen("::<>"));
    char *trait = strstr(name, " as ");
    char *close = trait ? strstr(trait, ">::") : strstr(name, ">>::");
    if (*name == '<' && close) {
        cut_out(trait ?: close + 1, strstr(close, "::"));
        cut_out(name, name + strspn(name, "<&"));
    }
    for (char *at = name; (at = strstr(at, "}::"));) {
        char *next = at + strlen("}::");
        if (text_starts_with(next, "{closure") || text_starts_with(next, "call_"))
            cut_out(at + 1, next + strcspn(next, ": "));
        else
            at = next;
    }
}

/* The longest ending of whole parts of "a::b::c" that fits in `width`, or NULL. A closure or a call
 * operator is nothing without the part before it. */
static const char *last_scopes(const char *name, const char *end, int width)
{
    for (const char *at = name; (at = memmem(at, end - at, "::", 2)); at += 2)
        if (at[2] != '{' && !text_starts_with(at + 2, "operator") &&
            width_between(at + 2, end) <= width)
            return at + 2;
    return NULL;
}

/* A binary says little beside a function, so it gets only what the name leaves. */
static char *fit_native(const char *text, const char *place, const char *end, int columns)
{
    const char *name = text;
    if (width_between(text, place) > columns)
        name = last_scopes(text, place, columns - MARK_WIDTH);
    if (!name)
        return join_cut(text, place, columns, "");
    const char *mark = name > text ? CUT_MARK : "";
    int left = columns - (int)strlen(mark) - width_between(name, place);
    const char *binary = strchr(place, '/') ? text_base_name(place) : place + OPENING_WIDTH;
    const char *stem_end = binary + strcspn(binary, ".)");
    AUTO_FREE char *file = OPENING_WIDTH + width_between(binary, end) <= left
                               ? fit_place(place, end, left)
                               : xasprintf(" (%.*s)", (int)(stem_end - binary), binary);
    bool has_room = stem_end > binary && width_between(file, file + strlen(file)) <= left;
    return xasprintf("%s%.*s%s", mark, (int)(place - name), name, has_room ? file : "");
}

static bool is_native(const char *text, const char *place)
{
    return *place &&
           (memmem(text, place - text, "::", 2) || strstr(place, ".so)") || strstr(place, ".so."));
}

/* What a file keeps of `columns`. Unless it gives a line, it yields to the name's last word. */
static int least_for_place(const char *text, const char *place, const char *end, int columns)
{
    int least = MIN(OPENING_WIDTH + width_between(text_base_name(place), end), columns * 2 / 3);
    const char *word = last_word(text, place);
    int left = columns - width_between(word, place) - (word > text ? MARK_WIDTH : 0);
    if (left >= least || strchr(place, ':'))
        return least;
    return left > LEAST_PART ? left : 0;
}

char *label_fit(const char *label, int columns)
{
    AUTO_FREE char *text = text_printable(label);
    if (!columns || width_between(text, text + strlen(text)) <= columns)
        return TAKE(text);
    drop_template_arguments(text);
    drop_rust_noise(text);
    const char *end = text + strlen(text);
    const char *place = columns < 2 * LEAST_PART ? end : find_place(text, end);
    if (is_native(text, place))
        return fit_native(text, place, end, columns);
    int least = least_for_place(text, place, end, columns);
    AUTO_FREE char *file =
        least ? fit_place(place, end, MAX(columns - width_between(text, place), least))
              : xstrdup("");
    return join_cut(text, place, columns - width_between(file, file + strlen(file)), file);
}

void put_fitted_line(const char *label, int columns, FILE *out)
{
    AUTO_FREE char *fitted = label_fit(label, columns);
    fprintf(out, "%s\n", fitted);
}

int put_wrapped(const char *text, int columns, FILE *out)
{
    AUTO_FREE char *printable = text_printable(text);
    const char *at = printable, *end = at + strlen(at);
    int lines = 0;
    do {
        const char *stop = columns ? end_of_head(at, end, MAX(columns, 2)) : end;
        const char *space = stop < end ? memrchr(at + 1, ' ', stop - at) : NULL;
        fprintf(out, "%.*s\n", (int)((space ?: stop) - at), at);
        at = space ? space + 1 : stop;
        lines++;
    } while (at < end);
    return lines;
}
