#include "support/endpoints.h"

#include "support/test.h"

#define ROUNDS 25
#define LABELLED_SHARE 0.97
/* A job may run in a worker before its task has come to wait for it, and a case has few jobs. */
#define LABELLED_SHARE_OF_ONE 0.5
#define NO_LABEL "-"

struct app_case {
    char kind[8], function[64], label[128];
};

struct process *app_start(const struct python *python, const char *name, const char *option)
{
    const struct process_options options = {.folder = scratch_folder(),
                                            .environment = ARGS("PYTHONUTF8=1")};
    return python_start_target(python, ARGS(textf("frameworks/%s_app.py", name), option), &options);
}

static const char *rest_of_line(const char *text, const char *start)
{
    assert_contains(text, start);
    const char *rest = strstr(text, start) + strlen(start);
    return textf("%.*s", (int)strcspn(rest, "\n"), rest);
}

struct process *app_ask(const struct process *app, int rounds, const char *urls)
{
    return START(python_default()->path, target_path("frameworks/client.py"),
                 rest_of_line(app->out, "\nport "), textf("%d", rounds), urls);
}

static struct recording *start_recording(const struct process *app, const char *const flags[])
{
    return recording_start(words_join(ARGS("--endpoints", "-s", "-p", app->pid_text), flags), NULL);
}

struct recording *app_record(struct process *app, int rounds, const char *urls,
                             const char *const flags[])
{
    urls = urls ?: rest_of_line(app->out, "\nurls ");
    assert_status(process_wait(app_ask(app, 2, urls)), 0); /* starts its workers */
    struct recording *recording = start_recording(app, flags);
    assert_status(process_wait(app_ask(app, rounds, urls)), 0);
    process_stop(recording->pybpf, SIGINT);
    return recording_finish_with(recording, sampler_for(flags));
}

long samples_with(const struct recording *recording, const char *const parts[])
{
    long count = 0;
    array_each(stack, recording->folded->stacks) {
        const char *const *part = parts;
        while (*part &&
               (**part == '!' ? !strstr(stack->text, *part + 1) : !!strstr(stack->text, *part)))
            part++;
        count += *part ? 0 : stack->count;
    }
    return count;
}

static struct app_case *read_cases(const struct process *app)
{
    struct app_case *cases = NULL, next;
    for (const char *line = app->out; !text_starts_with(line, "ready\n");
         line = strchr(line, '\n') + 1)
        if (sscanf(line, "%7s %63s %127s", next.kind, next.function, next.label) == 3 &&
            (text_equal(next.kind, "case") || text_equal(next.kind, "maybe") ||
             text_equal(next.kind, "job")))
            array_push(cases, next);
    cr_assert_gt(array_length(cases), 0, "%s", app->out);
    return cases;
}

/* Outside the cases' functions too, any label must be that of some case. */
static void assert_none_wrong(const struct folded_stack *stack, const struct app_case *cases)
{
    if (!strstr(stack->text, "endpoint="))
        return;
    bool is_template = false;
    array_each(one, cases) {
        char label[sizeof(*one)], frame[sizeof(*one)];
        snprintf(label, sizeof(label), "endpoint=%s;", one->label);
        snprintf(frame, sizeof(frame), ";%s (", one->function);
        bool has_label = strstr(stack->text, label);
        cr_assert(has_label || !strstr(stack->text, frame), "not %s: %s", one->label, stack->text);
        is_template |= has_label;
    }
    cr_assert(is_template, "no template: %s", stack->text);
}

static void assert_cases(const struct process *app, const struct recording *recording)
{
    AUTO_ARRAY struct app_case *cases = read_cases(app);
    array_each(stack, recording->folded->stacks)
        assert_none_wrong(stack, cases);
    long in_views = 0, labelled = 0;
    array_each(one, cases) {
        if (text_equal(one->kind, "maybe"))
            continue;
        const char *frame = textf(";%s (", one->function);
        long inside = SAMPLES_WITH(recording, frame),
             with = SAMPLES_WITH(recording, frame, "endpoint=");
        cr_assert_gt(inside, 0, "no sample is in %s", one->function);
        if (text_equal(one->label, NO_LABEL))
            continue;
        cr_assert_geq(with, LABELLED_SHARE_OF_ONE * inside,
                      "%ld of %ld samples in %s are labelled:\n%s", with, inside, one->function,
                      recording->pybpf->err);
        if (text_equal(one->kind, "job"))
            continue;
        in_views += inside;
        labelled += with;
    }
    cr_log_info("%ld of %ld samples in views are labelled", labelled, in_views);
    cr_assert_geq(labelled, LABELLED_SHARE * in_views, "%ld of %ld are labelled", labelled,
                  in_views);
    assert_lacks(recording->pybpf->err, "layout");
}

void check_web_app(const struct python *python, const char *name, const char *option)
{
    struct process *app = app_start(python, name, option);
    assert_cases(app, app_record(app, ROUNDS, NULL, ARGS("-r", "10000")));
}

void check_celery(const struct python *python, const char *pool)
{
    struct process *app = app_start(python, "celery", pool);
    struct recording *recording = start_recording(app, ARGS("-r", "10000"));
    process_send(app, textf("%d\n", ROUNDS));
    process_wait_for(app, "finished\n");
    process_stop(recording->pybpf, SIGINT);
    assert_cases(app, recording_finish(recording));
}

static void assert_test_of(const struct recording *recording, const char *function,
                           const char *test, const char *phase)
{
    const char *frame = textf(";%s (", function);
    long inside = SAMPLES_WITH(recording, frame), bare = SAMPLES_WITH(recording, frame, "!test=");
    long right = SAMPLES_WITH(recording, frame, textf("test=test_shop.py::%s;", test),
                              textf("phase=%s;", phase));
    cr_log_info("%ld of %ld samples in tests are labelled", right, inside);
    cr_assert(inside > 0 && right >= LABELLED_SHARE * inside && right + bare == inside,
              "of %ld samples in %s, %ld have the right labels and %ld none", inside, function,
              right, bare);
}

void check_pytest(const struct python *python, const char *workers)
{
    scratch_copy(target_path("frameworks/cases.py"));
    const char *suite =
        scratch_write("test_shop.py", file_read(target_path("frameworks/pytest_suite.py"), NULL));
    struct recording *recording = recording_finish(
        START_RECORDING("--tests", "-s", "-r", "10000", "--", python->path, "-m", "pytest", "-n",
                        workers, "--rootdir", scratch_folder(), suite));
    assert_contains(recording->pybpf->out, "6 passed");
    assert_lacks(recording->pybpf->err, "layout");
    for (const char *name = "abcde"; *name; name++)
        assert_test_of(recording, textf("in_%c", *name), textf("test_case[%c]", *name), "call");
    assert_test_of(recording, "in_setup", "TestShop::test_order", "setup");
    assert_test_of(recording, "in_call", "TestShop::test_order", "call");
    assert_test_of(recording, "in_teardown", "TestShop::test_order", "teardown");
}

void check_idle_workers(const struct python *python)
{
    struct process *app = app_start(python, "fastapi", NULL);
    struct recording *recording =
        app_record(app, ROUNDS, "/sync/secret /users/7", ARGS("--idle", "-r", "1000"));
    cr_assert_gt(SAMPLES_WITH(recording, "endpoint=/sync/{name};", ";view_sync ("), 0);
    cr_assert_gt(SAMPLES_WITH(recording, "get (queue.py"), 0);
    cr_assert_eq(SAMPLES_WITH(recording, "get (queue.py", "endpoint="), 0);
    cr_assert_eq(SAMPLES_WITH(recording, "select (selectors.py", "endpoint="), 0);
}
