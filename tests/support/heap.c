#include "support/heap.h"

json_t *heap_parse(const struct process *pybpf, int status)
{
    assert_status(pybpf, status);
    json_error_t error;
    json_t *heap = json_loads(pybpf->out, JSON_REJECT_DUPLICATES, &error);
    cr_assert(json_is_object(heap), "%s in:\n%.4000s", error.text, pybpf->out);
    return keep(heap);
}

struct process *heap_after_first_look(struct process *pybpf)
{
    process_wait_for(pybpf, "took the first look");
    return pybpf;
}

long long integer_at(json_t *object, const char *key)
{
    cr_assert(json_is_integer(json_object_get(object, key)), "no integer \"%s\"", key);
    return json_integer_value(json_object_get(object, key));
}

const char *heap_row_path(json_t *row)
{
    const char *path = "";
    json_t *steps = json_object_get(row, "path");
    for (size_t i = 0; i < json_array_size(steps); i++)
        path = textf("%s%s", path, json_string_value(json_array_get(steps, i)));
    return path;
}

json_t *heap_row(json_t *heap, const char *path)
{
    json_t *rows = json_object_get(heap, "paths");
    size_t i = 0;
    while (i < json_array_size(rows) && !text_equal(heap_row_path(json_array_get(rows, i)), path))
        i++;
    cr_assert(i < json_array_size(rows), "no path %s", path);
    return json_array_get(rows, i);
}

void assert_first_holder(json_t *heap, const char *part)
{
    const char *words = text_at(heap, "verdict_text");
    const char *path = heap_row_path(json_array_get(json_object_get(heap, "holders"), 0));
    cr_assert(text_equal(text_at(heap, "verdict"), "holder") && strstr(path, part), "not %s: %s",
              part, words);
    assert_contains(words, textf("Look at %s first.", path));
}
