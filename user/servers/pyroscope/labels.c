#include "servers/pyroscope/labels.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "base/util.h"

#define MAX_KEY 256
#define MAX_VALUE 2048
#define HASH_DIGITS 16
#define LABEL_SURPLUS "more_labels"

bool pyroscope_takes_label(const struct text_label *label)
{
    return label->class != LABEL_OF_THREAD && !text_equal(label->key, LABEL_PID) &&
           !text_equal(label->key, LABEL_SERVICE);
}

char *pyroscope_fit_value(const char *value)
{
    size_t size = strlen(value);
    if (size <= MAX_VALUE)
        return xstrdup(value);
    size_t kept = MAX_VALUE - strlen(CUT_MARK) - HASH_DIGITS;
    while ((value[kept] & 0xc0) == 0x80)
        kept--;
    return xasprintf("%.*s" CUT_MARK "%016" PRIx64, (int)kept, value, hash_bytes(value, size));
}

/* A new string. Dots go too, as some releases make underscores of them. Keys that start with an
 * underscore may be the server's own. */
static char *spell_key(const char *key)
{
    AUTO_FREE char *clean = xasprintf("%.*s", MAX_KEY, key);
    for (char *at = clean; *at; at++)
        if ((*at & 0x80) || !isalnum(*at))
            *at = '_';
    bool is_free = isalpha(*clean) && !text_equal(clean, PYROSCOPE_LABEL_SERVICE) &&
                   !text_equal(clean, PYROSCOPE_LABEL_SPY) && !text_equal(clean, LABEL_SURPLUS);
    return xasprintf("%s%s", is_free ? "" : "label_", clean);
}

/* Of keys that are spelled alike, only one that needed no change stays as it is. */
static string_id intern_key(struct profile *part, const char *key, char **spellings, size_t index)
{
    size_t alike = 0;
    array_each(other, spellings)
        alike += text_equal(*other, spellings[index]);
    if (alike == 1 || text_equal(key, spellings[index]))
        return profile_intern_string(part, spellings[index]);
    AUTO_FREE char *marked =
        xasprintf("%s_%08" PRIx32, spellings[index], (uint32_t)hash_bytes(key, strlen(key)));
    return profile_intern_string(part, marked);
}

static string_id intern_value(struct profile *part, const char *value)
{
    AUTO_FREE char *fitted = pyroscope_fit_value(value);
    return profile_intern_string(part, fitted);
}

/* One label whose value is "KEY=VALUE,KEY=VALUE", with a backslash before a value's own commas. */
static struct label join_labels(struct profile *part, const struct text_label *labels, size_t count)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%s=", i ? "," : "", labels[i].key);
        for (const char *at = labels[i].value; *at; at++)
            fprintf(out, "%s%c", strchr(",\\", *at) ? "\\" : "", *at);
    }
    AUTO_FREE char *joined = text_buffer_close(&buffer);
    return (struct label){profile_intern_string(part, LABEL_SURPLUS), intern_value(part, joined)};
}

labels_id pyroscope_fit_labels(struct profile *part, const struct label_set *labels)
{
    AUTO_ARRAY struct text_label *taken = NULL;
    AUTO_STRINGS char **spellings = NULL;
    array_each(label, labels->items) {
        if (pyroscope_takes_label(label)) {
            array_push(taken, *label);
            array_push(spellings, spell_key(label->key));
        }
    }
    size_t count = array_length(taken);
    size_t apart = count > PYROSCOPE_MAX_LABELS ? PYROSCOPE_MAX_LABELS - 1 : count;
    struct label fitted[PYROSCOPE_MAX_LABELS] = {0};
    for (size_t i = 0; i < apart; i++)
        fitted[i] = (struct label){intern_key(part, taken[i].key, spellings, i),
                                   intern_value(part, taken[i].value)};
    if (apart < count)
        fitted[apart] = join_labels(part, taken + apart, count - apart);
    return profile_intern_labels(part, fitted, MIN(count, PYROSCOPE_MAX_LABELS));
}
