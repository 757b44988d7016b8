/* The man page says what the real binary's help says. */
#include "cli/commands.h"
#include "support/test.h"

/* Drops fonts, escapes and layout, which leaves the words run together. */
static const char *words_of(const char *text)
{
    const char *script = "/^\\.(TP|PP|nf|fi)$/d; s/\\\\(f.|&)//g; s/\\\\-/-/g; s/\\\\\\(aq/'/g";
    const char *file = scratch_write("text", text);
    return RUN("sh", "-c", "sed -E \"$0\" \"$1\" | tr -d ' \\n'", script, file)->out;
}

Test(man_page, has_each_commands_options_and_no_others)
{
    const char *page = words_of(file_read(BUILD_FOLDER "/pybpf.1", NULL));
    for (size_t i = 0; command_at(i); i++) {
        const struct command *command = command_at(i);
        const char *help = RUN_PYBPF(command->name, "--help")->out;
        const char *listed =
            !command->parse ? strstr(help, "Options:\n") + strlen("Options:") : help;
        const char *section =
            textf(".SS pybpf %s [OPTIONS] %s\n%s.\n%s%s", command->name, command->arguments,
                  command->summary, listed, command_at(i + 1) ? ".SS" : ".SH");
        assert_contains(page, words_of(section));
    }
}
