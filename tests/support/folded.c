/* Reads folded stacks, as `-f raw` writes them, independently of pybpf's own reader. */
#include "support/folded.h"

#include <regex.h>

#include "base/array.h"
#include "base/text.h"
#include "support/check.h"

static const char *without_places(const char *stack)
{
    char *functions = textf("%s", stack);
    char *end = functions;
    for (char *rest = textf("%s", stack), *frame; (frame = strsep(&rest, ";"));) {
        char *place = text_ends_with(frame, ")") ? strstr(frame, " (") : NULL;
        if (place)
            *place = '\0';
        end = stpcpy(stpcpy(end, frame), rest ? ";" : "");
    }
    return functions;
}

static struct folded_stack parse_line(char *line)
{
    char *space = strrchr(line, ' ');
    char *end = NULL;
    long count = space ? strtol(space + 1, &end, 10) : 0;
    if (count <= 0 || *end)
        cr_assert_fail("not a folded stack: %.1000s", line);
    else
        *space = '\0';
    return (struct folded_stack){line, without_places(line), count_occurrences(line, ";") + 1,
                                 count};
}

const struct folded *folded_parse(const char *text)
{
    struct folded *folded = keep(xcalloc(1, sizeof(*folded)));
    folded->text = text;
    for (char *rest = textf("%s", text); rest && *rest;) {
        struct folded_stack stack = parse_line(strsep(&rest, "\n"));
        array_push(folded->stacks, stack);
        folded->total += stack.count;
    }
    return folded;
}

long folded_count(const struct folded *folded, const char *part)
{
    long count = 0;
    array_each(stack, folded->stacks)
        count += strstr(stack->text, part) ? stack->count : 0;
    return count;
}

long folded_count_matching(const struct folded *folded, const char *pattern)
{
    regex_t regex;
    cr_assert(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) == 0, "bad pattern %s", pattern);
    long count = 0;
    array_each(stack, folded->stacks)
        count += regexec(&regex, stack->functions, 0, NULL, 0) == 0 ? stack->count : 0;
    regfree(&regex);
    return count;
}
