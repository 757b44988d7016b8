#include "support/names.h"

#include <jansson.h>

#include "base/array.h"

const char *names_listed(const struct process *ps, const char *key)
{
    assert_status(ps, 0);
    json_t *listing = json_loads(ps->out, 0, NULL);
    const char *names = "";
    for (size_t i = 0; i < json_array_size(listing); i++) {
        json_t *name = json_object_get(json_array_get(listing, i), key);
        cr_assert(name, "no %s in %s", key, ps->out);
        names = textf("%s%s%s", names, i ? " " : "", json_string_value(name) ?: "-");
    }
    json_decref(listing);
    return names;
}

const char *names_recorded(const char *path, const char *key)
{
    const struct process *names = RUN_SCRIPT(
        "pybpf report %s --group-by %s -f raw -o - | "
        "sed 's/;.*//; s/^[^=]*=//; s/^(none)$/-/' | LC_ALL=C sort -u | xargs -r printf ' %%s'",
        path, key);
    assert_status(names, 0);
    return names->out + !!*names->out;
}
