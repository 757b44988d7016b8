/* The figures, views and keys of `top`, on samples made by hand. */
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"
#include "profile/window_ring.h"
#include "support/made_profile.h"
#include "support/test.h"
#include "tui/terminal.h"
#include "tui/top_screen.h"

#define TICK (SECOND / MADE_RATE)
#define TABLE_BYTES (8 * MIB)

static struct window_ring ring;
static struct top_stats stats;
static struct top_screen screen;

static void add_in(const char *endpoint, const char *stack, uint32_t tid, enum thread_state state,
                   uint64_t ticks)
{
    static uint64_t now;
    struct origin origin = *profile_origin(
        stats.profile, made_thread(stats.profile, tid, tid == 1 ? "main" : "worker"));
    struct label label = {profile_intern_string(stats.profile, "endpoint"),
                          profile_intern_string(stats.profile, endpoint)};
    origin.request = profile_intern_labels(stats.profile, &label, *endpoint != 0);
    struct sample sample = {
        .time = now++,
        .value = ticks * TICK,
        .count = ticks,
        .stack = made_stack(stats.profile, stack),
        .origin = profile_intern_origin(stats.profile, &origin),
        .state = state,
    };
    top_stats_sink(&stats).add_sample(&stats, &sample);
}

static void add(const char *stack, uint32_t tid, enum thread_state state, uint64_t ticks)
{
    add_in("", stack, tid, state, ticks);
}

static void end_second(void)
{
    top_stats_publish(&stats, stats.published_at + SECOND);
    top_screen_update(&screen);
}

static void set_up(void)
{
    window_ring_init(&ring, (struct window_limits){.bytes = TABLE_BYTES});
    top_stats_init(&stats, ring.open, SCOPE_RUNNING);
    stats.has_endpoints = true;
    top_screen_init(&screen, &stats, VIEW_FUNCTIONS, ORDER_DEFAULT);
    add("main:1 parse:5 parse:6 [gc]", 1, THREAD_HOLDING_GIL, 10);
    add("main:1 parse:5", 1, THREAD_HOLDING_GIL, 50);
    add("main:2 [gil_wait]", 1, THREAD_WAITING_GIL, 40);
    add("run:8 hash:9", 2, THREAD_RUNNING, 30);
    add("run:7 [lock]", 2, THREAD_WAITING, 70);
    end_second();
}

static void tear_down(void)
{
    top_screen_deinit(&screen);
    top_stats_deinit(&stats);
    window_ring_deinit(&ring);
}

static void compact(void)
{
    AUTO_FREE char *unused = memset(xcalloc(TABLE_BYTES, 1), 'x', TABLE_BYTES);
    profile_intern_text(ring.open, unused, TABLE_BYTES);
    cr_assert(window_ring_make_room(&ring, top_stats_sink(&stats)));
}

static void reset(void)
{
    top_stats_reset(&stats, stats.published_at);
    window_ring_close(&ring);
}

TestSuite(top_model, .init = set_up, .fini = tear_down);

static void press(const char *keys)
{
    for (; *keys; keys++)
        top_screen_press(&screen, *keys);
}

/* The rows on the screen, as "CELL CELL|CELL CELL|". */
static const char *rows(void)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    array_each(row, screen.table.rows) {
        fputs(row->heading ?: "", out);
        for (size_t i = 0; !row->heading && i < screen.table.column_count; i++) {
            enum cell_kind kind = screen.table.columns[i].kind;
            fprintf(out, "%s%s", i ? " " : "",
                    kind >= CELL_TEXT ? row->cells[i].text
                                      : top_spell(kind, row->cells[i].number).text);
        }
        fputc('|', out);
    }
    return keep(text_buffer_close(&buffer));
}

static const char *selected_label(void)
{
    const struct top_row *row = &screen.table.rows[top_screen_place(&screen)->selected];
    return row->cells[screen.table.column_count - 1].text;
}

Test(top_model, shares_cover_the_last_interval_and_times_the_whole_run)
{
    assert_contains(rows(), "50.00% 60.00% 0.500s 0.600s parse (app.py)|30.00% 30.00% 0.300s");
    add("run:8 hash:9", 2, THREAD_RUNNING, 100);
    end_second();
    assert_contains(rows(), "100.00% 100.00% 1.30s 1.30s hash (app.py)|0.00% 0.00% 0.500s 0.600s");
}

static void hold_gil(uint32_t tid, uint32_t gil, uint64_t ticks)
{
    struct sample sample = {
        .value = ticks * TICK,
        .count = ticks,
        .stack = made_stack(stats.profile, "spin:1"),
        .origin = made_thread(stats.profile, tid, "worker"),
        .state = THREAD_HOLDING_GIL,
        .gil = gil,
    };
    top_stats_sink(&stats).add_sample(&stats, &sample);
}

Test(top_model, only_several_gils_are_held_for_more_than_all_the_time)
{
    hold_gil(3, 1, 55);
    hold_gil(4, 1, 55);
    end_second();
    cr_assert_eq(stats.recent.in_state[THREAD_HOLDING_GIL], stats.interval);
    hold_gil(3, 1, 100);
    hold_gil(4, 2, 100);
    end_second();
    cr_assert_eq(stats.recent.in_state[THREAD_HOLDING_GIL], 2 * stats.interval);
}

Test(top_model, the_header_adds_up_every_state)
{
    struct text_buffer buffer;
    *profile_edit_info(ring.open) = (struct profile_info){
        .sampler = profile_intern_string(ring.open, "bpf"), .rate = 100, .losses.torn = 2};
    struct top_query query = top_query_for(VIEW_LINES);
    top_report(&stats, (struct top_header){"app\x1b", .python = "3.12.1"}, &query, 1,
               text_buffer_open(&buffer));
    cr_assert_str_eq(keep(text_buffer_close(&buffer)),
                     "Collecting samples from 'app\\x1b' (python v3.12.1)\n"
                     "Total Samples 90 (threads running; bpf sampler at 100 Hz, 2 lost)\n"
                     "GIL: 60.00%, Active: 90.00%, Threads: 2, Processes 1, "
                     "GIL wait: 40.00%, GC: 10.00%\n\n"
                     "     %Own   %Total  OwnTime  TotalTime  Function (filename:line)\n"
                     "   50.00%   60.00%   0.500s     0.600s  parse (app.py:5)\n"
                     "  and 5 more\n\n");
}

static uint64_t made_rss;

static uint64_t read_made_rss(UNUSED pid_t pid)
{
    return made_rss;
}

Test(top_model, rss_has_the_trend_of_the_last_half_minute)
{
    stats.read_rss = read_made_rss;
    press("p");
    for (made_rss = 100 * MIB; made_rss <= 160 * MIB; made_rss += MIB) {
        add("main:1", 1, THREAD_HOLDING_GIL, 100);
        end_second();
    }
    cr_assert_str_eq(keep(top_describe_rss(&stats)), "RSS: 160.0MiB, +27.00MiB in 27s");
    assert_contains(rows(), "160.0MiB +27.00MiB ..:-==+*%## ");
    made_rss = 0;
    end_second();
    cr_assert_null(top_describe_rss(&stats));
}

Test(top_model, keys_change_which_threads_count)
{
    press("g");
    assert_lacks(rows(), "hash");
    press("i");
    assert_contains(rows(), "0.700s 1.00s run (app.py)|");
    assert_lacks(rows(), "[lock]");
}

Test(top_model, a_key_charges_libraries_to_own_code_for_past_samples_too)
{
    add("run:8 hash:9 n/memcpy", 2, THREAD_RUNNING, 70);
    add("n/memset", 1, THREAD_RUNNING, 20);
    end_second();
    assert_contains(rows(), "0.700s 0.700s memcpy (libc.so.6)|");
    press("o");
    assert_contains(rows(), "1.00s 1.00s hash (app.py)|");
    assert_contains(rows(), "0.200s 0.200s [no own code: libc.so.6]|");
    assert_lacks(rows(), "memcpy");
    compact();
    add("run:8 hash:9 n/memcpy", 2, THREAD_RUNNING, 50);
    end_second();
    assert_contains(rows(), "50.00% 50.00% 1.50s 1.50s hash (app.py)|");
    press("o");
    assert_contains(rows(), "1.20s 1.20s memcpy (libc.so.6)|");
}

Test(top_model, rows_cover_the_same_time_as_the_header_whenever_a_key_recounts_them)
{
    add("main:1 spin:2", 1, THREAD_HOLDING_GIL, 10);
    end_second();
    for (const char *key = "ogigio"; *key; key++) {
        add("main:1 spin:2", 1, THREAD_HOLDING_GIL, 4);
        if (*key == 'g')
            compact();
        top_screen_press(&screen, *key);
        assert_contains(rows(), "10.00% 10.00% ");
        add("main:1 spin:2", 1, THREAD_HOLDING_GIL, 6);
        end_second();
        assert_contains(rows(), "10.00% 10.00% ");
    }
    assert_contains(rows(), "10.00% 10.00% 0.700s 0.700s spin (app.py)|");
}

Test(top_model, a_reset_starts_a_new_interval_for_the_header_too)
{
    add("spin:2", 1, THREAD_HOLDING_GIL, 30);
    top_stats_reset(&stats, stats.published_at + SECOND / 2);
    window_ring_close(&ring);
    add("spin:2", 1, THREAD_HOLDING_GIL, 40);
    end_second();
    cr_assert_str_eq(rows(), "40.00% 40.00% 0.400s 0.400s spin (app.py)|");
    cr_assert_eq(stats.recent.cpu, 40 * TICK);
}

Test(top_model, endpoints_have_their_cpu_beside_their_waiting_and_open_to_their_functions)
{
    reset();
    add_in("/cart", "cart:1 sum:2", 1, THREAD_HOLDING_GIL, 30);
    add_in("/pay", "pay:3", 1, THREAD_HOLDING_GIL, 10);
    compact();
    add_in("/pay", "pay:4 [io]", 1, THREAD_WAITING, 50);
    add("main:1", 1, THREAD_HOLDING_GIL, 10);
    end_second();
    press("e");
    assert_contains(rows(), "60.00% 30.00% 0.00% 0.300s 0.000s /cart|");
    assert_contains(rows(), "20.00% 10.00% 50.00% 0.100s 0.500s /pay|");
    assert_contains(rows(), "20.00% 10.00% 0.00% 0.100s 0.000s (no endpoint)|");
    press("\n");
    cr_assert_str_eq(rows(), "100.00% 100.00% 0.300s 0.300s sum (app.py)|"
                             "0.00% 100.00% 0.000s 0.300s cart (app.py)|");
    press("\033i");
    cr_assert(text_starts_with(rows(), "60.00% 10.00% 50.00% 0.100s 0.500s /pay|"), "%s", rows());
}

Test(top_model, a_thread_is_where_it_was_last_whatever_requests_it_served)
{
    for (int twice = 0; twice < 2; twice++)
        add_in("/cart", "cart:1", 1, THREAD_HOLDING_GIL, 10);
    add("main:9", 1, THREAD_HOLDING_GIL, 10);
    end_second();
    press("t");
    assert_contains(rows(), "main (app.py:9)|");
}

Test(top_model, threads_say_what_they_do_now_and_leave_when_they_end)
{
    press("t");
    assert_contains(rows(), "60.00% 60.00% 40.00% 0.600s 10 1 main ");
    assert_contains(rows(), "30.00% 0.00% 0.00% 0.300s 10 2 worker lock run (app.py:7)|");
    top_stats_publish(&stats, stats.published_at + TICK / 2);
    cr_assert_eq(top_tasks_count(&stats.threads), 2);
    add("main:1", 1, THREAD_HOLDING_GIL, 100);
    end_second();
    assert_lacks(rows(), "worker");
    press("p");
    cr_assert_str_eq(rows(), "100.00% 100.00% 0.00% 1.90s 0.00% 10 1 - 0  |");
}

static void add_child(pid_t pid, const char *name, uint64_t ticks)
{
    struct stack caller = profile_stack(stats.profile, made_stack(stats.profile, "pack:4"));
    frame_id frames[] = {*caller.frames,
                         profile_intern_named_frame(stats.profile, FRAME_NATIVE, name)};
    struct sample sample = {
        .value = ticks * TICK,
        .count = ticks,
        .stack = profile_intern_stack(stats.profile, frames, COUNT_OF(frames)),
        .origin = made_thread(stats.profile, pid, name),
        .state = THREAD_RUNNING,
    };
    top_stats_sink(&stats).add_sample(&stats, &sample);
}

Test(top_model, a_long_name_widens_its_column_in_a_plain_table)
{
    add("main:1", 1, THREAD_HOLDING_GIL, 100);
    add_child(getpid(), "[child: a-program-with-a-long-name]", 20);
    end_second();
    struct text_buffer buffer;
    struct top_query query = top_query_for(VIEW_THREADS);
    top_report(&stats, (struct top_header){"app", .python = ""}, &query, 9,
               text_buffer_open(&buffer));
    const char *text = keep(text_buffer_close(&buffer));
    assert_contains(text, "  Thread                               Now  ");
    assert_contains(text, "  main                                 running with GIL");
    assert_contains(text, "  [child: a-program-with-a-long-name]  running  ");
}

Test(top_model, a_child_program_is_no_thread_and_runs_only_until_it_ends)
{
    pid_t ended = fork();
    if (!ended)
        _exit(0);
    cr_assert_eq(waitid(P_PID, ended, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    stats.is_alive = procfs_is_alive;
    add("main:1 [child]", 1, THREAD_WAITING, 100);
    add_child(ended, "[child: gzip]", 30);
    add_child(getpid(), "[child: sort]", 20);
    end_second();
    waitpid(ended, NULL, 0);
    press("t");
    assert_contains(rows(), "[child: gzip] ended pack (app.py:4)|");
    assert_contains(rows(), "[child: sort] running pack (app.py:4)|");
    cr_assert_eq(top_tasks_count(&stats.threads), 1);
}

Test(top_model, a_child_program_has_a_row_with_its_caller_that_opens)
{
    add_child(7, "[child: gzip]", 90);
    end_second();
    cr_assert_str_eq(selected_label(), "[child: gzip] in pack (app.py)");
    compact();
    add_child(8, "[child: gzip]", 10);
    end_second();
    assert_contains(rows(), "10.00% 10.00% 1.00s 1.00s [child: gzip] in pack (app.py)|");
    press("\n");
    assert_contains(rows(), "Called by|100.00% 1.00s pack (app.py)|");
}

Test(top_model, a_thread_that_sleeps_with_the_gil_takes_no_cpu)
{
    add("main:3 [sleep]", 1, THREAD_HOLDING_GIL, 100);
    end_second();
    press("t");
    assert_contains(rows(), "0.00% 100.00% 0.00% 0.600s 10 1 main sleep with GIL main (app.py:3)|");
}

Test(top_model, a_function_opens_to_its_callers_and_callees)
{
    press("\n");
    cr_assert_str_eq(rows(), "Called by|100.00% 0.600s main (app.py)|16.67% 0.100s parse (app.py)|"
                             "Calls|83.33% 0.500s (its own code)|16.67% 0.100s [gc]|"
                             "16.67% 0.100s parse (app.py)|");
    press("\n");
    cr_assert_str_eq(rows(), "Called by|Calls|100.00% 0.600s parse (app.py)|");
    press("\033\033");
    assert_contains(rows(), "hash");
}

Test(top_model, the_selection_follows_its_row_and_the_filter_narrows)
{
    press("j");
    cr_assert_str_eq(selected_label(), "hash (app.py)");
    add("other", 2, THREAD_RUNNING, 100);
    end_second();
    cr_assert_str_eq(selected_label(), "hash (app.py)");
    press("/MAIq\177\n");
    cr_assert_str_eq(rows(), "0.00% 0.00% 0.000s 0.600s main (app.py)|");
}

Test(top_model, any_keys_in_any_order_keep_the_selection_on_a_row)
{
    static const int keys[] = {'\n',
                               '\n',
                               '\033',
                               '\t',
                               'j',
                               'k',
                               '/',
                               'x',
                               'l',
                               'g',
                               'i',
                               'o',
                               'e',
                               'a',
                               '4',
                               '2',
                               '?',
                               0x540d,
                               SPECIAL(KEY_END),
                               SPECIAL(KEY_NPAGE),
                               SPECIAL(KEY_HOME),
                               SPECIAL(KEY_BACKSPACE)};
    unsigned seed = 7;
    for (int step = 0; step < 20000; step++) {
        top_screen_press(&screen, keys[rand_r(&seed) % COUNT_OF(keys)]);
        if (step % 500 == 0) {
            (step % 1000 ? compact : reset)();
            add("main:1 parse:5", 1 + step % 3, THREAD_HOLDING_GIL, 50);
            end_second();
        }
        size_t selected = top_screen_place(&screen)->selected;
        if (selected && selected >= array_length(screen.table.rows))
            cr_assert_fail("row %zu is selected at step %d", selected, step);
    }
}

/* `chain` is as for made_stack, but ends in the KIND that it awaits. */
static struct task_count waiting(uint32_t tasks, const char *name, const char *chain)
{
    struct profile *profile = stats.profile;
    const char *kind = strrchr(chain, ' ') + 1;
    struct stack code =
        profile_stack(profile, made_stack(profile, textf("%.*s", (int)(kind - chain), chain)));
    frame_id frames[8];
    memcpy(frames, code.frames, code.depth * sizeof(*frames));
    frames[code.depth] =
        profile_intern_named_frame(profile, FRAME_WAIT, textf(AWAIT_PREFIX "%s]", kind));
    struct label label = {profile_intern_string(profile, "task"),
                          profile_intern_string(profile, name)};
    struct origin origin = {
        .pid = MADE_PID, .tid = 1, .request = profile_intern_labels(profile, &label, 1)};
    return (struct task_count){profile_intern_stack(profile, frames, code.depth + 1),
                               profile_intern_origin(profile, &origin), tasks};
}

static void sweep(struct task_census census)
{
    census.time = stats.published_at;
    top_stats_sink(&stats).add_sweep(&stats, &census);
}

#define SWEEP(process, ...)                                                                        \
    sweep((struct task_census){.pid = (process),                                                   \
                               .counts = (struct task_count[]){__VA_ARGS__},                       \
                               .length = COUNT_OF(((struct task_count[]){__VA_ARGS__}))})
#define AUDIT "audit:3 write:7 Lock"

static void show_tasks(void)
{
    stats.has_tasks = true;
    press("a");
}

static void wait_seconds(int seconds)
{
    while (seconds--)
        end_second();
}

Test(top_model, a_pile_of_tasks_grows_drains_to_zero_and_leaves)
{
    show_tasks();
    for (uint32_t tasks = 100; tasks <= 400; tasks += 100) {
        SWEEP(1, waiting(tasks, "audit", AUDIT), waiting(5, "beat", "beat:9 timer"));
        wait_seconds(3);
    }
    cr_assert_str_eq(rows(), "400 +300 400 ::=*# Lock audit write (app.py:7)|"
                             "5 0 5 ##### timer beat beat (app.py:9)|");
    cr_assert_str_eq(screen.table.summary,
                     "405 suspended tasks, counted 3s ago; Change and Trend cover 9s");
    press("\n");
    cr_assert_str_eq(screen.table.caption, "400 tasks awaiting Lock: audit");
    cr_assert_str_eq(rows(), "write (app.py:7)|audit (app.py:3)|");

    press("\033");
    sweep((struct task_census){.pid = 1});
    end_second();
    assert_contains(rows(), "0 -100 400 ::=*#_ Lock audit write (app.py:7)|");
    wait_seconds(33);
    sweep((struct task_census){.pid = 1});
    end_second();
    cr_assert_str_eq(rows(), "");
}

Test(top_model, a_count_of_tasks_holds_until_the_next_sweep_and_through_a_move_and_a_reset)
{
    show_tasks();
    SWEEP(1, waiting(10, "audit", AUDIT));
    wait_seconds(100);
    compact();
    SWEEP(1, waiting(80, "audit", AUDIT));
    wait_seconds(50);
    cr_assert_str_eq(rows(), "80 +70 80 ..........# Lock audit write (app.py:7)|");
    assert_contains(screen.table.summary, "counted 50s ago");
    reset();
    end_second();
    cr_assert_str_eq(rows(), "80 0 80 ## Lock audit write (app.py:7)|");
}

static bool is_first_process(pid_t pid)
{
    return pid == 1;
}

Test(top_model, a_chain_sums_its_processes_and_names_and_the_unproved_have_a_row)
{
    show_tasks();
    SWEEP(1, waiting(1, "job-é", AUDIT), waiting(2, "job-è", AUDIT));
    wait_seconds(3);
    SWEEP(2, waiting(4, "job-3", AUDIT));
    sweep((struct task_census){.pid = 3, .unproved = 2});
    end_second();
    cr_assert_str_eq(rows(), "7 0 7 ### Lock job-* write (app.py:7)|2 0 2 ###   [not proved]|");
    stats.is_alive = is_first_process;
    SWEEP(2, waiting(4, "other", AUDIT));
    end_second();
    assert_contains(rows(), "3 -4 7 ##= Lock (several) write");
}

Test(top_model, suspended_tasks_change_no_figure_of_the_threads)
{
    stats.has_tasks = true;
    struct task_count pile = waiting(1000, "audit", AUDIT);
    struct sample sample = {.time = NEVER,
                            .value = 1000 * SECOND,
                            .count = 1000 * MADE_RATE,
                            .stack = pile.stack,
                            .origin = pile.origin,
                            .state = THREAD_WAITING};
    add("main:1 parse:5", 1, THREAD_HOLDING_GIL, 100);
    top_stats_sink(&stats).add_sample(&stats, &sample);
    SWEEP(1, pile);
    end_second();
    cr_assert_eq(top_times_sum(&stats.recent), SECOND);
    cr_assert_eq(top_share(&stats, stats.recent.cpu), 1);
    press("i");
    assert_lacks(rows(), "audit");
    press("t");
    assert_contains(rows(), "main running with GIL parse");
}

Test(top_model, endless_new_chains_take_bounded_memory_and_lose_no_task)
{
    show_tasks();
    for (int round = 0; round < 3; round++) {
        AUTO_ARRAY struct task_count *counts = NULL;
        for (int i = 0; i < MOST_CHAINS + 50; i++)
            array_push(counts, waiting(2, "", textf("f%d:%d Lock", round, i)));
        sweep((struct task_census){.pid = 1, .counts = counts, .length = array_length(counts)});
        end_second();
        cr_assert_leq(array_length(stats.chains.items), MOST_CHAINS + 1);
        cr_assert_eq(stats.chains.tasks, 2 * array_length(counts));
        assert_contains(rows(), "[other chains]");
    }
}

Test(top_model, repeated_samples_all_count_also_across_a_move)
{
    for (int tick = 0; tick < 100; tick++) {
        add("run:8 hash:9", 2, THREAD_RUNNING, 1);
        if (tick == 40)
            compact();
    }
    AUTO(profile_destroyp) struct profile *saved = top_stats_export(&stats);
    cr_assert_eq(profile_ticks(saved), 190);
    end_second();
    assert_contains(rows(), "100.00% 100.00% 1.30s 1.30s hash (app.py)|");
}

Test(top_model, the_header_counts_threads_that_came_and_went_before_a_move)
{
    add("run:8", 3, THREAD_RUNNING, 25);
    compact();
    end_second();
    cr_assert_eq(stats.recent.cpu, 25 * TICK);
}

Test(top_model, endless_new_stacks_and_threads_take_bounded_memory_and_change_no_total)
{
    const int count = 120000;
    size_t most_bytes = 0, most_rows = 0;
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *stack = xasprintf("main:1 generated%d:1 leaf:3", i);
        add(stack, 100 + i, THREAD_HOLDING_GIL, 1);
        window_ring_make_room(&ring, top_stats_sink(&stats));
        top_stats_trim(&stats);
        if (i % 5000 == 0)
            top_stats_publish(&stats, stats.published_at + SECOND);
        most_bytes = MAX(most_bytes, profile_bytes(stats.profile));
        most_rows = MAX(most_rows, array_length(stats.lines.table.rows));
    }
    end_second();
    cr_assert_leq(most_bytes, TABLE_BYTES);
    cr_assert_leq(most_rows, 20000);
    cr_assert_leq(array_length(stats.threads.items), 10000);
    assert_contains(rows(), " 1200s 1200s leaf (app.py)|");
    assert_contains(rows(), " 0.000s 1201s main (app.py)|");

    AUTO(profile_destroyp) struct profile *saved = top_stats_export(&stats);
    const struct folded *folded = folded_parse(made_text(saved, "raw"));
    cr_assert_eq(folded->total, count + 90);
    cr_assert_eq(folded_count(folded, "main (app.py:1);parse (app.py:5)"), 60);
    cr_assert_gt(folded_count(folded, RARE_STACKS ";leaf"), count / 2);
}
