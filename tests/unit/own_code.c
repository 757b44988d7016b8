/* Whose code is whose, and what the lens and the tables make of that. */
#include "analysis/lens.h"
#include "formats/read.h"
#include "formats/text.h"
#include "support/made_profile.h"
#include "support/test.h"

#define STD "/usr/lib/python3.12/"
#define SITE "/venv/lib/python3.12/site-packages/"
#define GUNICORN "<module> (/venv/bin/gunicorn);run (" SITE "gunicorn/app.py);"
#define THREAD "_bootstrap (threading.py);run (threading.py);"

/* The folded stacks that `lens` leaves, with frames as their bare names. */
static const char *through(struct lens lens, const char *folded)
{
    struct error err;
    AUTO(input_deinit) struct input input = {0};
    cr_assert(input_parse(&input, folded, strlen(folded), &err), "%s", err.cause);
    AUTO(profile_destroyp) struct profile *seen = lens_apply_to_totals(&lens, input.profile);
    const char *text = "";
    const struct folded *left = folded_parse(made_text(seen, "raw"));
    array_each(stack, left->stacks)
        text = textf("%s%s %ld|", text, stack->functions, stack->count);
    return text;
}

static const char *own(const char *folded)
{
    return through((struct lens){.own = true}, folded);
}

Test(own_code, libraries_are_charged_to_the_nearest_own_caller)
{
    cr_assert_str_eq(own(GUNICORN "view (/srv/shop/v.py);render (" SITE "rare/t.py);"
                                  "tag (/srv/shop/t.py);dumps (" STD "json/__init__.py) 5\n" //
                         GUNICORN "view (/srv/shop/v.py);render (" SITE "rare/t.py) 3\n"     //
                         GUNICORN "select (" STD "selectors.py);[io: epoll_wait] 2\n"
                                  "[native thread: pool];memcpy (libc.so.6) 1\n"
                                  "[interpreter start] 4\n"),
                     "[interpreter start] 4|[native thread: pool];[no own code: libc.so.6] 1|"
                     "[no own code: gunicorn];[io: epoll_wait] 2|view 3|view;tag 5|");
}

Test(own_code, an_application_may_be_installed)
{
    const char *stacks = GUNICORN "get (" SITE "django/h.py);view (" SITE "shop/v.py);"
                                  "render (" SITE "django/t.py) 3\n";
    cr_assert_str_eq(own(stacks), "view 3|");
    cr_assert_str_eq(own("<module> (/srv/manage.py);main (/srv/manage.py);run (" SITE
                         "django/m.py);handle (" SITE "shop/c.py) 1\n"),
                     "handle 1|");
    cr_assert_str_eq(own("<module> (/srv/job.py);fit (" SITE "rare/m.py) 1\n"), "<module> 1|");
}

Test(own_code, short_paths_go_by_known_names)
{
    cr_assert_str_eq(own("<module> (gunicorn);get (django/h.py);view (shop/v.py);"
                         "dumps (json/__init__.py);scan (scanner.c:12) 3\n"
                         "<module> (profile.py);wait (threading.py) 2\n"),
                     "<module> 2|view 3|");
}

Test(own_code, a_program_is_own_wherever_it_is_and_generated_code_is_not)
{
    cr_assert_str_eq(own("<module> (<string>);f (<string>);dumps (json/e.py) 1\n"),
                     "<module>;f 1|");
    cr_assert_str_eq(own("f (/srv/a.py);__init__ (<string>);x (<frozen abc>) 1\n"), "f 1|");
    cr_assert_str_eq(own("<module> (/usr/bin/tool);get (" SITE "requests/a.py) 1\n"
                         "<module> (/usr/bin/tool);main (/usr/bin/tool) 2\n"),
                     "<module> 1|<module>;main 2|");
    cr_assert_str_eq(own("<module> (<string>);spawn_main (multiprocessing/spawn.py);f (a.py) 1\n"),
                     "f 1|");
}

Test(own_code, what_the_interpreter_runs_first_is_no_script)
{
    cr_assert_str_eq(own("<module> (<frozen importlib._bootstrap>) 1\n"
                         "[import io];<module> (io.py) 2\n<module> (site.py) 3\n[import os] 4\n"),
                     "[no own code: importlib] 5|[no own code: io] 2|[no own code: site] 3|");
}

Test(own_code, a_label_is_no_caller)
{
    cr_assert_str_eq(own("endpoint=/cart;get (django/h.py) 1\n"),
                     "endpoint=/cart;[no own code: django] 1|");
}

Test(own_code, names_take_the_place_of_the_rules)
{
    AUTO_ARRAY const char **names = NULL;
    array_push(names, "django.db");
    array_push(names, "/srv/b/");
    cr_assert_str_eq(through((struct lens){.own = true, .own_names = names},
                             "a (/srv/bb/a.py);b (/srv/b/b.py);c (" SITE "django/dbx.py);"
                             "d (" SITE "django/db/d.py) 1\n"),
                     "b;d 1|");
}

Test(own_code, frames_that_say_where_time_went_stay_but_for_the_libraries_own)
{
    cr_assert_str_eq(own("f (a.py);[import pandas];<module> (pandas/__init__.py);[import numpy] 1\n"
                         "g (a.py);collect (polars/frame.py);[workers: polars] 2\n"
                         "h (a.py);run (subprocess.py);[child: gzip] 3\n"
                         "i (a.py);dumps (json/e.py);[changing] 4\n"),
                     "f;[import pandas] 1|g 2|h;[child: gzip] 3|i;[changing] 4|");
}

Test(own_code, only_threads_with_nothing_to_do_are_idle)
{
    struct lens lens = {.skip_idle_threads = true};
    cr_assert_str_eq(
        through(lens, "<module> (a.py);query (a.py);[io: recvfrom] 1000\n"   //
                THREAD "helper (a.py);[lock] 600\n"                          //
                THREAD "helper (a.py);[gil wait] 400\n"                      //
                THREAD "_worker (concurrent/futures/thread.py);[lock] 500\n" //
                THREAD "_worker (concurrent/futures/thread.py);job (a.py);[lock] 500\n"),
        "<module>;query;[io: recvfrom] 1000|_bootstrap;run;_worker;job;[lock] 500|"
        "_bootstrap;run;helper;[gil wait] 400|");
    cr_assert_str_eq(through(lens, GUNICORN "[io: pselect6] 70\n" GUNICORN "view (a.py) 30\n"),
                     "<module>;run;view 30|");
    cr_assert_str_eq(through(lens, GUNICORN "[io: recvfrom] 70\n"),
                     "<module>;run;[io: recvfrom] 70|");
}

static void parse(struct input *input, const char *folded)
{
    struct error err;
    cr_assert(input_parse(input, folded, strlen(folded), &err), "%s", err.cause);
}

Test(own_code, the_closing_tables_call_only_own_code_yours)
{
    AUTO(input_deinit) struct input input = {0};
    parse(&input, "f (/srv/a.py:2);[import polars] 25\n[native thread: python] 50\n"
                  "[interpreter start] 15\n" GUNICORN "select (" STD "selectors.py:3) 10\n");
    struct text_buffer buffer;
    write_highlights(input.profile, &(struct lens){0}, &(struct table_options){0},
                     text_buffer_open(&buffer));
    char *yours = keep(text_buffer_close(&buffer)), *all = strstr(yours, "All code");
    cr_assert(all);
    *all++ = '\0';
    assert_contains(yours, " 25.00%  25.00%        25         25  [import polars]\n");
    assert_lacks(yours, "[native thread");
    assert_lacks(yours, "[interpreter");
    assert_lacks(yours, "[no own code");
    assert_contains(all, "[native thread: python]");
}

Test(own_code, an_import_is_not_drawn_as_native_code)
{
    AUTO(input_deinit) struct input input = {0};
    parse(&input, "f (/srv/a.py:2);[import polars] 25\n");
    const char *svg = made_text(input.profile, "flamegraph");
    assert_contains(svg, ">Library</text>");
    assert_lacks(svg, ">Native</text>");
}
