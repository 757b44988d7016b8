/* `pybpf top` on real processes: in a real terminal, and as plain tables. */
#include "support/test.h"
#include "support/tmux.h"

#define SPIN_ROW "^ +[0-9.]+% +[0-9.]+% +[0-9.]+s +[0-9.]+s .*spin \\(busy_and_waiting.py"

static struct process *start_target(const char *argument)
{
    require_bpf();
    return START_TARGET(python_default(), "busy_and_waiting.py", argument);
}

/* sh, unlike bash, does not repair the terminal after a command. */
static void start_top(const char *environment, const char *target)
{
    tmux_start("sh -i", 124, 24);
    PRESS(textf("stty -g >before; %s pybpf top --sampler bpf --delay 0.1 %s", environment, target),
          "Enter");
    screen_wait_for("Function \\(filename\\)");
}

static struct process *start_top_on_target(const char *environment, const char *argument)
{
    struct process *target = start_target(argument);
    start_top(environment, textf("-p %s", target->pid_text));
    return target;
}

static void wait_for_shell(void)
{
    wait_until(text_equal(tmux(ARGS("display", "-p", "#{pane_current_command}")), "sh\n"));
}

static void assert_terminal_restored(int status)
{
    wait_for_shell();
    PRESS("s=$?; stty -g | cmp - before; echo status=$s changed=$?", "Enter");
    const char *screen = screen_wait_for("status=[0-9]");
    assert_contains(screen, textf("status=%d changed=0", status));
    cr_assert_str_eq(tmux(ARGS("display", "-p", "#{alternate_on} #{cursor_flag}")), "0 1\n");
}

Test(top, every_view_shows_the_target)
{
    struct process *target = start_top_on_target("", NULL);
    const char *screen = screen_wait_for(SPIN_ROW);
    assert_contains(screen, "bpf sampler at 100 Hz");
    screen_wait_for("GIL held +[1-9][0-9]*% .*GIL wait .*Active .*GC ");
    screen_wait_for("of 3 threads active");
    PRESS("l");
    screen_wait_for("work \\(busy_and_waiting.py:17\\)");
    PRESS("t");
    screen_wait_for("spinner +(running|runnable) with GIL +spin \\(");
    screen_wait_for("waiter +lock +wait \\(busy_and_waiting.py:21\\)");
    PRESS("e");
    screen_wait_for("Start top with --endpoints");
    PRESS("a");
    screen_wait_for("Start top with --tasks");
    PRESS("p");
    screen_wait_for(textf(" %s +3 +.*python", target->pid_text));
    PRESS("Enter", "/", "waiter", "Enter", "Enter");
    screen_wait_for("Thread [0-9]+ \"waiter\": lock");
    PRESS("?");
    screen_wait_for("Sort by that column");
    PRESS("x", "q");
    assert_terminal_restored(0);
}

Test(top, rows_can_be_filtered_opened_paused_and_saved)
{
    start_top_on_target("", NULL);
    screen_wait_for(SPIN_ROW);
    PRESS("/", "work", "Enter");
    screen_wait_without(SPIN_ROW);
    PRESS("Enter");
    screen_wait_for("Called by\n.*Thread.run .*\n Calls\n.*spin \\(");
    PRESS("Left", "Left", "i");
    screen_wait_for("s .* wait \\(busy_and_waiting.py\\)");

    PRESS("Space");
    const char *paused = screen_wait_for("PAUSED(.*\n)+.*Space resume");
    PRESS("s");
    const char *saved = screen_wait_for("Saved pybpf-top-.*svg");
    const char *table = strstr(paused, "%Own");
    cr_assert_arr_eq(strstr(saved, "%Own"), table, strstr(table, " ? help") - table);
    const char *name = strstr(saved, "pybpf-top-");
    const char *graph =
        file_read(scratch_path(textf("%.*s", (int)strcspn(name, "\n"), name)), NULL);
    assert_contains(graph, "<title>[lock]");
    assert_contains(graph, "bpf sampler");
}

Test(top, eighty_columns_show_a_threads_pid_and_place)
{
    struct process *target = start_top_on_target("", NULL);
    tmux_resize(80, 24);
    PRESS("t");
    screen_wait_for(textf(" %s +waiter +lock +wait \\(.*waiting.py:21\\)$", target->pid_text));
}

Test(top, a_key_hides_libraries_and_a_line_says_what_the_rows_add_up_to)
{
    start_top_on_target("", NULL);
    screen_wait_for("threading.py");
    PRESS("o");
    screen_wait_for("OWN CODE");
    assert_lacks(screen_wait_for(SPIN_ROW), "threading.py");
    PRESS("i");
    screen_wait_for("Rows add up to [0-9]+%: [0-9]+% active on a CPU, and [0-9]+% waiting");
}

Test(top, a_pile_of_tasks_shows_as_it_grows_and_falls_to_zero)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "pile_up.py", NULL);
    start_top("", textf("--tasks -p %s", target->pid_text));
    tmux_resize(80, 24);
    PRESS("a");
    screen_wait_for("^ +1 +0 +(█)+ +Queue +<i.*\\\\x1b\\[2J +main \\(pile_up.py:[0-9]+\\)$");
    process_send(target, "100\n");
    screen_wait_for("^ +100 +\\+100 +(·)+(█)+ +Lock +audit +write_log \\(pile_up.py:13\\)$");
    process_send(target, "200\n");
    assert_contains(screen_wait_for("^ +300 +\\+[0-9]+ .*█ +Lock +audit "), " of 1 threads active");
    PRESS("Enter");
    screen_wait_for("300 tasks awaiting Lock: audit\n(.*\n)+ +write_log .*\n +audit \\(");
    PRESS("Left");
    process_send(target, "0\n");
    screen_wait_for("^ +0 .*· +Lock +audit ");
}

Test(top, each_save_is_a_file_of_its_own)
{
    start_top_on_target("", NULL);
    PRESS("s", "s", "s", "q");
    assert_terminal_restored(0);
    cr_assert_str_eq(RUN_SCRIPT("ls pybpf-top-*.svg | wc -l")->out, "3\n");
}

Test(top, odd_names_and_odd_windows_do_no_harm)
{
    start_top_on_target("", "odd");
    screen_wait_for("名前\\\\x1b\\[2J🐍\\\\nend \\(busy_and_waiting.py\\)");
    PRESS("t");
    tmux_resize(1, 1);
    screen_wait_for("^ *$");
    tmux_resize(32, 3);
    screen_wait_for("%CPU +Thread.*\n.*% +名前.*…");
    tmux_resize(170, 40);
    screen_wait_for("PID +TID +Thread(.*\n){30,}.*q quit");
    PRESS("C-c");
    assert_terminal_restored(0);
}

Test(top, it_needs_neither_terminfo_nor_unicode)
{
    start_top_on_target("TERM=unheard-of LANG=C", "odd");
    screen_wait_for("[#-] +\\\\u540d\\\\u524d");
    PRESS("Right");
    screen_wait_for("Called by");
    PRESS("q");
    assert_terminal_restored(0);
}

Test(top, ctrl_z_gives_the_terminal_back_and_leaves_the_target_running)
{
    struct process *target = start_top_on_target("", NULL);
    screen_wait_for(SPIN_ROW);
    PRESS("C-z");
    assert_terminal_restored(128 + SIGTSTP);
    double before = pid_cpu_seconds(target->pid);
    wait_until(pid_cpu_seconds(target->pid) > before + 0.05);
    PRESS("clear; fg", "Enter"); /* or the first status could be taken for the second */
    screen_wait_for(SPIN_ROW);
    PRESS("t");
    screen_wait_for("%GILWait");
    PRESS("q");
    assert_terminal_restored(0);
}

Test(top, the_figures_stay_when_the_target_ends)
{
    struct process *target = start_top_on_target("", NULL);
    screen_wait_for(SPIN_ROW);
    process_wait(target);
    assert_terminal_restored(0);
    screen_wait_for(SPIN_ROW);
}

Test(top, quitting_ends_a_launched_command_and_shows_its_output)
{
    require_bpf();
    scratch_write("loud.py", "import os\nopen('pid', 'w').write(str(os.getpid()))\n"
                             "def shout():\n    print('NOISE')\n    while 1: pass\nshout()\n");
    start_top("", textf("-- %s loud.py", python_default()->path));
    const char *screen = screen_wait_for("shout \\(loud.py\\)");
    assert_lacks(screen, "NOISE");
    PRESS("q");
    assert_terminal_restored(0);
    screen_wait_for("NOISE\npybpf: ended ");
    cr_assert_eq(pid_state((pid_t)strtol(file_read(scratch_path("pid"), NULL), NULL, 10)), 0);
}

Test(top, batch_prints_that_many_plain_tables_and_writes_the_profile)
{
    struct process *target = start_target(NULL);
    const char *path = scratch_path("top.folded");
    struct process *top = RUN_PYBPF("top", "--sampler", "bpf", "--gil", "--batch", "3", "--delay",
                                    "0.3", "-r", "1000", "-o", path, "-p", target->pid_text);
    assert_status(top, 0);
    cr_assert_eq(count_occurrences(top->out, "%Own   %Total  OwnTime  TotalTime  Function"), 3);
    assert_contains(top->out, "s  spin (busy_and_waiting.py)\n");
    assert_contains(top->out, "threads holding the GIL; bpf sampler");
    assert_lacks(top->out, "\033");
    const struct folded *folded = folded_parse(file_read(path, NULL));
    cr_assert_gt(folded_count(folded, ";spin ("), folded->total * 9 / 10);
}

Test(top, a_pipe_gets_tables_until_a_signal)
{
    struct process *target = start_target(NULL);
    struct process *top =
        START_PYBPF("top", "--view", "threads", "--delay", "0.1", "-p", target->pid_text);
    process_wait_for(top, "waiter            lock               wait (busy_and_waiting.py:21)\n");
    assert_status(process_stop(top, SIGTERM), 0);
}

Test(top, a_reader_that_leaves_is_no_fault_but_a_full_disk_is)
{
    const char *top =
        textf("%s top --delay 0.05 -p %s", pybpf_path(), start_target(NULL)->pid_text);
    struct process *piped = RUN("bash", "-o", "pipefail", "-c", textf("%s | head -1", top));
    assert_status(piped, 0);
    cr_assert_str_empty(piped->err);
    assert_refused(RUN("sh", "-c", textf("%s >/dev/full", top)), 1, "No space left");
}

Test(top, bad_flags_are_refused)
{
    const char *pid = textf("%d", getpid());
    assert_refused(RUN_PYBPF("top", "--view", "files", "-p", pid), 2, "endpoints or tasks");
    assert_refused(RUN_PYBPF("top", "--delay", "0", "-p", pid), 2, "--delay");
    assert_refused(RUN_PYBPF("top", "-f", "chrometrace", "-p", pid), 2, "no timeline");
    assert_refused(RUN_PYBPF("top", "-o", scratch_path("absent/top.svg"), "-p", pid), 1, "absent");
}
