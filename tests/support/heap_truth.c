#include "support/heap_truth.h"

#include "support/test.h"

json_t *heap_of_sleeper(const struct process *target)
{
    wait_until(pid_state(target->pid) == 'S');
    return HEAP_JSON("-p", target->pid_text, "--limit", "all");
}

static void assert_line(json_t *heap, const char *line)
{
    char kind[8], path[256];
    long long count, bytes;
    /* NOLINTNEXTLINE(cert-err34-c) */
    int fields = sscanf(line, "%7s %255[^\t]%lld\t%lld", kind, path, &count, &bytes);
    cr_assert(fields >= 3, "%s", line);
    json_t *row = heap_row(heap, path);
    long long found = integer_at(row, "count");
    if (text_equal(kind, "holds"))
        cr_assert(found >= count, "%s: %lld objects", line, found);
    else
        cr_assert(fields == 4 && found == count && integer_at(row, "bytes") == bytes,
                  "%s: %lld objects of %lld bytes", line, found, integer_at(row, "bytes"));
}

void assert_planted(json_t *heap, const struct process *target)
{
    char *rest = textf("%s", target->out), *line;
    size_t lines = 0;
    for (; (line = strsep(&rest, "\n")) && !text_equal(line, "ready"); lines++)
        assert_line(heap, line);
    cr_assert(lines > 0);
    const char *all = keep(json_dumps(heap, 0));
    assert_lacks(all, "hunter2");
}
