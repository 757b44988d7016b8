#include "servers/otlp/attributes.h"

#include "base/array.h"
#include "servers/split.h"

#define SERVICE_NAME "service.name"

/* A label keeps its own key where the user's, or that of an earlier row, has taken the attribute.
 * An endpoint is no http.route, since a window does not tell a route from a Celery task. */
static const struct convention {
    const char *label, *attribute;
    bool is_integer;
} conventions[] = {
    {LABEL_APP, SERVICE_NAME, false},
    {LABEL_SERVICE, SERVICE_NAME, false},
    {"host", "host.name", false},
    {LABEL_PID, "process.pid", true},
    {"comm", "process.title", false},
    {"python", "process.runtime.version", false},
    {"container", "container.id", false},
    {LABEL_POD, "k8s.pod.name", false},
    {LABEL_NAMESPACE, "k8s.namespace.name", false},
    {LABEL_CONTAINER_NAME, "k8s.container.name", false},
    {LABEL_IDENT, "thread.id", true}, /* the language's id, and not the kernel's */
    {LABEL_THREAD_NAME, "thread.name", false},
    {"test", "test.case.name", false},
};

static const char *const resource_prefixes[] = {
    "cloud.", "container.", "deployment.", "host.", "k8s.", "os.", "process.", "service.",
};

const char *otlp_service_of(const struct label_set *labels)
{
    const char *name = label_set_get(labels, SERVICE_NAME);
    for (size_t i = 0; !*name && i < COUNT_OF(conventions); i++)
        if (text_equal(conventions[i].attribute, SERVICE_NAME))
            name = label_set_get(labels, conventions[i].label);
    return name;
}

static bool add_once(struct label_set *set, const char *key, const char *value)
{
    bool is_new = *value && !*label_set_get(set, key);
    if (is_new)
        array_push(set->items, (struct text_label){.key = key, .value = value});
    return is_new;
}

struct text_label *otlp_choose_labels(const struct label_set *labels)
{
    struct label_set chosen = {0};
    AUTO(label_set_deinit) struct label_set renamed = {0};
    if (!*otlp_service_of(labels))
        add_once(&chosen, SERVICE_NAME, DEFAULT_SERVICE);
    for (size_t i = 0; i < COUNT_OF(conventions); i++) {
        const char *label = conventions[i].label, *attribute = conventions[i].attribute;
        add_once(&chosen, attribute, label_set_get(labels, attribute));
        if (add_once(&chosen, attribute, label_set_get(labels, label)))
            add_once(&renamed, label, attribute);
    }
    array_each(label, labels->items)
        if (!*label_set_get(&renamed, label->key))
            add_once(&chosen, label->key, label->value);
    return chosen.items;
}

bool otlp_is_of_resource(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(resource_prefixes); i++)
        if (text_starts_with(key, resource_prefixes[i]))
            return true;
    return false;
}

bool otlp_is_integer(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(conventions); i++)
        if (text_equal(key, conventions[i].attribute))
            return conventions[i].is_integer;
    return false;
}
