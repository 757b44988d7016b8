#include "base/rescue.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/util.h"

/* Leaves room for a prefix and a number. */
#define LONGEST_NAME 200

struct bytes {
    const void *data;
    size_t size;
};

static bool save_in(const char *folder, const char *name, struct owner owner, struct writer writer,
                    struct error *failure)
{
    struct error ignored;
    AUTO_FREE char *absolute = realpath(folder, NULL);
    if (!absolute)
        return false;
    AUTO_FREE char *path = xasprintf("%s/pybpf-%s", absolute, name);
    AUTO(output_destroyp) struct output *output = output_open_new(path, 0600, &ignored);
    if (!output)
        return false;
    output_keep_private(output, owner);
    if (!writer.write(writer.context, output_stream(output), &ignored) ||
        !output_commit(output, &ignored))
        return false;
    error_remedy(failure, "it was saved as %s instead", output_path(output));
    return true;
}

const char *rescue_folder(size_t index)
{
    static const char *const last_resorts[] = {".", "/dev/shm", NULL};
    size_t count = 0;
    while (temporary_folder(count))
        count++;
    return index < count ? temporary_folder(index)
                         : last_resorts[MIN(index - count, COUNT_OF(last_resorts) - 1)];
}

bool rescue(const char *name, struct owner owner, struct writer writer, struct error *failure)
{
    name += strlen(name) - MIN(strlen(name), LONGEST_NAME);
    for (size_t i = 0; rescue_folder(i); i++)
        if (save_in(rescue_folder(i), name, owner, writer, failure))
            return true;
    return false;
}

static bool write_bytes(const void *context, FILE *out, UNUSED struct error *err)
{
    const struct bytes *bytes = context;
    fwrite(bytes->data, 1, bytes->size, out);
    return true;
}

bool rescue_bytes(const char *name, struct owner owner, const void *data, size_t size,
                  struct error *failure)
{
    return rescue(name, owner, (struct writer){write_bytes, &(struct bytes){data, size}}, failure);
}
