/* The forms in which a version of CPython is written. */
#include "cpython/version.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "base/util.h"

/* By the release level's digit in PY_VERSION_HEX, from 0xa. */
static const char *const PRERELEASES[] = {"a", "b", "rc"};

static const char *scan_number(const char *at, uint8_t *number)
{
    if (!isdigit((unsigned char)at[0]))
        return NULL;
    *number = *at++ - '0';
    if (isdigit((unsigned char)at[0]))
        *number = *number * 10 + (*at++ - '0');
    return isdigit((unsigned char)at[0]) ? NULL : at;
}

static const char *skip_prerelease(const char *at)
{
    for (size_t i = 0; i < COUNT_OF(PRERELEASES); i++) {
        uint8_t serial;
        if (text_starts_with(at, PRERELEASES[i]))
            return scan_number(at + strlen(PRERELEASES[i]), &serial) ?: at;
    }
    return at;
}

const char *py_version_scan(struct py_version *version, const char *text)
{
    struct py_version read = {0};
    const char *at = scan_number(text, &read.major);
    if (!at || *at != '.' || !(at = scan_number(at + 1, &read.minor)))
        return NULL;
    if (*at == '.' && !(at = scan_number(at + 1, &read.patch)))
        return NULL;
    at = skip_prerelease(at);
    read.free_threaded = *at == 't';
    at += read.free_threaded;
    snprintf(read.text, sizeof(read.text), "%.*s", (int)(at - text), text);
    *version = read;
    return at;
}

bool py_version_parse(struct py_version *version, const char *text, struct error *err)
{
    const char *rest = py_version_scan(version, text);
    if (rest && !*rest)
        return true;
    error_set(err, "'%s' is not a Python version", text);
    return error_remedy(err, "write it like 3.12, 3.12.1 or 3.13t");
}

struct py_version py_version_unpack(uint32_t packed, bool free_threaded)
{
    struct py_version version = {
        .major = packed >> 24,
        .minor = packed >> 16,
        .patch = packed >> 8,
        .free_threaded = free_threaded,
    };
    char prerelease[8] = "";
    size_t level = (packed >> 4 & 0xf) - 0xa;
    if (level < COUNT_OF(PRERELEASES))
        snprintf(prerelease, sizeof(prerelease), "%s%u", PRERELEASES[level], packed & 0xf);
    snprintf(version.text, sizeof(version.text), "%u.%u.%u%s%s", version.major, version.minor,
             version.patch, prerelease, free_threaded ? "t" : "");
    return version;
}
