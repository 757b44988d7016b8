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

bool rescue(const char *name, struct owner owner, struct writer writer, struct error *failure)
{
    name += strlen(name) - MIN(strlen(name), LONGEST_NAME);
    for (size_t i = 0; temporary_folder(i); i++)
        if (save_in(temporary_folder(i), name, owner, writer, failure))
            return true;
    return save_in(".", name, owner, writer, failure) ||
           save_in("/dev/shm", name, owner, writer, failure);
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
