/* Tab, pressed in the real shells. */
#include "support/test.h"
#include "support/tmux.h"

static void assert_completes(const char *typed, const char *completed)
{
    PRESS("C-u", textf("pybpf %s", typed), "Tab");
    /* The X shows that the word was finished, and not just suggested. */
    PRESS("X");
    screen_wait_for(textf("pybpf %s X", completed));
}

static void check_shell(const char *shell, const char *set_up)
{
    scratch_write("unusual.svg", "");
    tmux_start(shell, 120, 20);
    PRESS(textf("%s; echo loaded | tr a-z A-Z", set_up), "Enter");
    screen_wait_for("LOADED");
    assert_completes("reco", "record");
    assert_completes("record --nolin", "record --nolineno");
    assert_completes("record -f speeds", "record -f speedscope");
    assert_completes("record --sampler=po", "record --sampler=poll");
    assert_completes("record -o unus", "record -o unusual.svg");
    assert_completes("top --view thr", "top --view threads");
    assert_completes("completions zs", "completions zsh");
}

Test(completions, bash)
{
    check_shell("bash --norc", "source <(pybpf completions bash)");
}

Test(completions, zsh)
{
    check_shell(
        textf("%s -f", require_tool("zsh")),
        "bindkey -e; pybpf completions zsh >_pybpf; fpath+=$PWD; autoload compinit; compinit -u");
}

Test(completions, fish)
{
    check_shell(textf("%s --no-config", require_tool("fish")), "pybpf completions fish | source");
}

Test(completions, another_shell_is_refused)
{
    assert_refused(RUN_PYBPF("completions", "tcsh"), 2, "bash, zsh or fish");
    assert_refused(RUN_PYBPF("completions"), 2, "bash, zsh or fish");
}
