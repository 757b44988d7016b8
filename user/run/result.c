#include "run/result.h"

#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/read.h"
#include "run/caller.h"

struct profile_writer {
    const struct format *format;
    const struct profile *profile;
    const struct format_options *how;
};

/* Whether the file at `path` is a program, or one that the command names, such as its script. */
static bool may_be_commands(const char *path, char *const *words)
{
    struct stat ours, theirs;
    if (!array_length(words) || stat(path, &ours) < 0 || !S_ISREG(ours.st_mode))
        return false;
    array_each(word, words)
        if (stat(*word, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
            ours.st_ino == theirs.st_ino)
            return true;
    return ours.st_mode & S_IXUSR;
}

/* Such an -o may have been meant for the command, or have lost its value to an empty variable. */
static bool guard_against_mistake(const struct launch_config *launch, struct output *output,
                                  struct error *err)
{
    bool is_suspect =
        launch->output_follows_command ||
        (!output_is_stream(output) && may_be_commands(output_path(output), launch->command));
    if (!is_suspect || output_set_guard(output, file_is_profile))
        return true;
    error_set(err, "-o would replace %s, which is not a profile", output_path(output));
    if (!launch->output_follows_command)
        return error_remedy(err, "it is a program or the command's own, so name another file");
    return error_remedy(err, "if that -o is meant for %s, put -- before the command",
                        launch->command[0]);
}

static bool keep_command_apart(struct job_streams *streams, const struct output *output,
                               const struct format *format, struct error *err)
{
    bool takes_output = output_collides_with(output, STDOUT_FILENO);
    bool takes_errors = output_collides_with(output, STDERR_FILENO);
    /* A table is for people, who can read it in a log. */
    if (takes_output && takes_errors && output_is_stream(output) && format == format_named("text"))
        return true;
    streams->output_is_taken |= takes_output;
    streams->errors_are_taken |= takes_errors;
    if (!streams->output_is_taken || !streams->errors_are_taken)
        return true;
    error_set(err, "the command's output and errors would both go where the result goes (%s)",
              output_path(output));
    return error_remedy(err, "send standard error elsewhere, or name another file with -o");
}

struct output *result_open(const struct launch_config *launch, struct job_streams *streams,
                           const char *path, const struct format *format, struct error *err)
{
    AUTO(output_destroyp) struct output *output = caller_open_output(path, err);
    if (output && format && format->binary && isatty(fileno(output_stream(output)))) {
        error_set(err, "%s is not text, and the output is a terminal", format->name);
        error_remedy(err, "name a file with -o");
        return NULL;
    }
    if (!output || !guard_against_mistake(launch, output, err) ||
        (array_length(launch->command) && !keep_command_apart(streams, output, format, err)))
        return NULL;
    return TAKE(output);
}

bool result_write(struct output *output, const char *extension, struct writer writer,
                  struct error *err)
{
    if (!writer.write(writer.context, output_stream(output), err))
        return false;
    if (caller_commit_output(output, err))
        return true;
    AUTO_FREE char *name = output_is_stream(output) ? xasprintf("output.%s", extension)
                                                    : xstrdup(text_base_name(output_path(output)));
    rescue(name, caller_owner(), writer, err);
    return false;
}

static bool write_profile(const void *context, FILE *out, struct error *err)
{
    const struct profile_writer *writer = context;
    return writer->format->write(writer->profile, writer->how, out, err);
}

bool result_write_profile(struct output *output, const struct format *format,
                          const struct profile *profile, const struct format_options *how,
                          struct error *err)
{
    struct profile_writer writer = {format, profile, how};
    return result_write(output, format->extension, (struct writer){write_profile, &writer}, err);
}
