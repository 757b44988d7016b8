/* A real terminal, through tmux. */
#include "support/tmux.h"

#include <regex.h>

#include "support/test.h"

const char *tmux(const char *const command[])
{
    AUTO_ARRAY const char **argv = NULL;
    for (const char *const *word = ARGS("tmux", "-u", "-N", "-S", scratch_path("tmux")); *word;
         word++)
        array_push(argv, *word);
    do
        array_push(argv, *command);
    while (*command++);
    struct process *client = process_wait(process_start(argv, NULL));
    assert_status(client, 0);
    return client->out;
}

void tmux_start(const char *shell, int columns, int lines)
{
    const char *socket = scratch_path("tmux");
    cr_assert_eq(symlink(pybpf_path(), scratch_path("pybpf")), 0);
    /* -D keeps the server a child of the test, which ends it. */
    START(require_tool("tmux"), "-u", "-D", "-f", "/dev/null", "-S", socket);
    wait_until(RUN("tmux", "-N", "-S", socket, "set", "-g", "status", "off")->status == 0);
    tmux(ARGS("set", "-g", "default-shell", "/bin/sh"));
    tmux(
        ARGS("new-session", "-d", "-x", textf("%d", columns), "-y", textf("%d", lines), "-c",
             scratch_folder(),
             textf("exec env -i HOME=\"$PWD\" PATH=\"$PWD:/usr/bin:/bin\" LANG=C.UTF-8 TERM=screen "
                   "ASAN_OPTIONS=\"$ASAN_OPTIONS\" UBSAN_OPTIONS=\"$UBSAN_OPTIONS\" %s",
                   shell)));
}

void tmux_resize(int columns, int lines)
{
    tmux(ARGS("resize-window", "-x", textf("%d", columns), "-y", textf("%d", lines)));
}

const char *screen_text(void)
{
    return tmux(ARGS("capture-pane", "-p"));
}

static const char *wait_for_screen(const char *pattern, bool wanted)
{
    AUTO(regfree) regex_t regex;
    cr_assert_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    for (uint64_t began = clock_now();;) {
        const char *screen = screen_text();
        if ((regexec(&regex, screen, 0, NULL, 0) == 0) == wanted)
            return screen;
        wait_a_moment(began, textf("%s/%s/ in:\n%s", wanted ? "" : "no ", pattern, screen));
    }
}

const char *screen_wait_for(const char *pattern)
{
    return wait_for_screen(pattern, true);
}

const char *screen_wait_without(const char *pattern)
{
    return wait_for_screen(pattern, false);
}
