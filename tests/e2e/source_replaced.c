/* --source shows the text that ran, or says why not. */
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "support/native.h"
#include "support/test.h"

#define MODULE(word)                                                                               \
    "import os\ndef serve():\n    os.write(1, b'serving\\n')\n    os.read(0, 1)  # " word "\n"
#define SCRIPT(word) MODULE(word) "serve()\n"
#define OLD "what ran"
#define NEW "never ran"
#define REPLACED "changed after the process loaded it"
#define MISFIT "no longer match"
#define IN_DOUBT "Not verified"

/* Files are dated by a coarse clock, and the start of a process by another. */
static void let_clocks_move(void)
{
    uint64_t then = clock_unix();
    wait_until(clock_read(CLOCK_REALTIME_COARSE) > then + 20 * MILLISECOND);
}

static void replace(const char *name, const char *text)
{
    let_clocks_move();
    cr_assert_eq(rename(scratch_write("next", text), scratch_path(name)), 0);
}

static struct process *serving(struct process *target)
{
    process_wait_for(target, "serving\n");
    wait_for_read(target->pid);
    return target;
}

static struct process *start_importer(const struct python *python, const char *folder,
                                      const char *setting)
{
    return python_start_target(python, ARGS("importer.py", folder),
                               &(struct process_options){.environment = ARGS(setting)});
}

static struct process *import(struct process *importer)
{
    process_send(importer, "import app; app.serve()\n");
    return serving(importer);
}

static const char *decode(const char *page)
{
    const char *script = "sed -n 's/^<script id=\"profile\"[^>]*>\\([^<]*\\).*/\\1/p' \"$0\" | "
                         "base64 -d | gzip -d | tr '\\0' ' '";
    return RUN("sh", "-c", script, page)->out;
}

static const char *record(const char *name, const char *const arguments[])
{
    const char *const *command =
        ARGS(pybpf_path(), "record", "--idle", "-d", "0.1", "-o", scratch_path(name));
    assert_status(process_wait(process_start(words_join(command, arguments), NULL)), 0);
    return scratch_path(name);
}

#define PAGE(target, ...)                                                                          \
    decode(record(textf("%lu.html", clock_now()),                                                  \
                  ARGS("--source", "-p", (target)->pid_text, ##__VA_ARGS__)))

static void assert_left_out(const char *page, const char *reason)
{
    assert_lacks(page, NEW);
    assert_contains(page, reason);
}

Test(source_replaced, a_script_is_shown_until_it_is_replaced)
{
    const char *path = scratch_write("app.py", SCRIPT(OLD));
    struct process *target = serving(START(python_default()->path, path));
    const char *page = PAGE(target);
    assert_contains(page, OLD);
    assert_lacks(page, IN_DOUBT);
    let_clocks_move();
    cr_assert_eq(chmod(path, 0755), 0);
    assert_contains(PAGE(target), OLD);
    replace("app.py", SCRIPT(NEW));
    assert_left_out(PAGE(target), REPLACED);
    assert_left_out(PAGE(target), REPLACED);
}

TestKeyPythons(source_replaced, a_module_that_came_late_is_shown_until_it_is_replaced)
{
    struct process *target = start_importer(python, scratch_folder(), "NOTHING=");
    replace("app.py", MODULE(OLD));
    assert_contains(PAGE(import(target)), OLD);
    replace("app.py", MODULE(NEW));
    assert_left_out(PAGE(target), REPLACED);
}

Test(source_replaced, so_is_one_without_bytecode)
{
    struct process *target =
        start_importer(python_default(), scratch_folder(), "IMPORTER_KEEPS_NO_BYTECODE=");
    replace("app.py", MODULE(OLD));
    assert_contains(PAGE(import(target)), OLD);
    let_clocks_move();
    scratch_write("app.py", MODULE(NEW));
    assert_left_out(PAGE(target), REPLACED);
}

Test(source_replaced, a_late_fork_has_its_parents_imports)
{
    scratch_write("app.py", MODULE(OLD));
    struct process *target = start_importer(python_default(), scratch_folder(), "NOTHING=");
    process_send(target, "import app; os.write(1, b'imported\\n')\n");
    process_wait_for(target, "imported\n");
    replace("app.py", MODULE(NEW));
    let_clocks_move();
    process_send(target, "os.wait() if os.fork() else app.serve()\n");
    process_wait_for(target, "serving\n");
    assert_left_out(PAGE(target, "-s"), REPLACED);
}

Test(source_replaced, a_link_that_is_turned_to_an_older_release_is_noticed)
{
    assert_status(RUN_SCRIPT("mkdir one two; ln -s one current"), 0);
    scratch_write("one/app.py", MODULE(OLD));
    scratch_write("two/app.py", "# " NEW "\n\n" MODULE(""));
    struct process *target =
        import(start_importer(python_default(), scratch_path("current"), "NOTHING="));
    assert_contains(PAGE(target), OLD);
    let_clocks_move();
    assert_status(RUN_SCRIPT("ln -sfn two current"), 0);
    assert_left_out(PAGE(target), MISFIT);
}

Test(source_replaced, two_releases_at_one_path_are_not_shown_as_one)
{
    const char *path = scratch_write("app.py", SCRIPT(OLD));
    struct process *old = serving(START(python_default()->path, path));
    replace("app.py", SCRIPT(NEW));
    struct process *new = serving(START(python_default()->path, path));
    assert_contains(PAGE(new), NEW);
    assert_contains(PAGE(new, "-p", old->pid_text), IN_DOUBT);
}

#define MOVED_MODULE "\n\n" MODULE(NEW)
#define RELOAD "import importlib; importlib.reload(app).serve()\n"

/* Has an importer serve from app.py, which is older than it. */
static struct process *start_serving_module(void)
{
    scratch_write("app.py", MODULE(OLD));
    let_clocks_move();
    return import(
        start_importer(python_default(), scratch_folder(), "IMPORTER_KEEPS_NO_BYTECODE="));
}

/* Replaces app.py, ends `serve`, and runs a statement that serves again. */
static void serve_anew(struct process *target, const char *text, const char *statement)
{
    replace("app.py", text);
    process_send(target, textf("\n%s", statement));
    process_wait_for(target, "serving\nserving\n");
}

/* Starts a recording, and waits until it has read app.py. */
static struct process *start_reading_source(const struct process *target)
{
    AUTO_CLOSE int events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    cr_assert_geq(inotify_add_watch(events, scratch_path("app.py"), IN_ACCESS), 0);
    struct process *pybpf = START_PYBPF("record", "--idle", "--source", "-r", "1000", "-o",
                                        scratch_path("page.html"), "-p", target->pid_text);
    wait_until(read(events, &(struct inotify_event){0}, sizeof(struct inotify_event)) > 0);
    return pybpf;
}

/* The target ends soon after the change, so the last check may come when it has gone. */
static const char *page_across_change(const char *text, const char *statement)
{
    struct process *target = start_serving_module();
    struct process *pybpf = start_reading_source(target);
    serve_anew(target, text, statement);
    wait_for_read(target->pid);
    let_clocks_move();
    assert_status(process_wait(target), 0);
    assert_status(process_wait(pybpf), 0);
    return decode(scratch_path("page.html"));
}

Test(source_replaced, a_text_is_left_out_when_a_reload_moves_its_code)
{
    const char *page = page_across_change(MOVED_MODULE, RELOAD);
    assert_left_out(page, MISFIT);
    assert_lacks(page, OLD);
}

/* The new code has the very frames of the old. */
Test(source_replaced, a_text_is_marked_when_a_reload_moves_nothing)
{
    assert_contains(page_across_change(MODULE(NEW), RELOAD), IN_DOUBT);
}

static const char *ask_until(const char *url, const char *wanted)
{
    const char *fetch = "curl --silent --fail \"$0\"profile | gzip --decompress | tr '\\0' ' '";
    const char *data;
    require_tool("curl");
    wait_until(strstr(data = RUN("sh", "-c", fetch, url)->out, wanted));
    return data;
}

static const char *url_of(struct process *pybpf)
{
    wait_until(process_is_alive(pybpf) && strchr(pybpf->out, '\n'));
    return textf("%.*s", (int)strcspn(pybpf->out, "\n"), pybpf->out);
}

static const char *serve_verified_source(const struct process *target)
{
    const char *url = url_of(START_PYBPF("serve", "--idle", "-p", target->pid_text));
    assert_lacks(ask_until(url, "app.py"), IN_DOUBT);
    return url;
}

Test(source_replaced, a_live_page_notices_a_reload)
{
    struct process *target = start_serving_module();
    const char *url = serve_verified_source(target);
    serve_anew(target, MODULE(NEW), RELOAD);
    ask_until(url, IN_DOUBT);
}

Test(source_replaced, a_live_page_leaves_out_a_text_that_differs_after_an_exec)
{
    struct process *target = start_serving_module();
    const char *url = serve_verified_source(target);
    serve_anew(target, MODULE(NEW),
               "os.execv(sys.executable, [sys.executable, '-c', "
               "'import sys; sys.path[0] = %r; import app; app.serve()' % sys.argv[1]])\n");
    ask_until(url, "different files");
}

Test(source_replaced, a_file_that_a_process_ended_too_soon_to_give_comes_from_the_next)
{
    scratch_write("late.py", "import time\nwhile time.process_time() < 0.2:\n    pass\n");
    struct process *target = start_serving_module();
    struct process *pybpf = START_PYBPF("serve", "--idle", "-s", "-p", target->pid_text);
    const char *url = url_of(pybpf);
    ask_until(url, "app.py");
    cr_assert_eq(kill(pybpf->pid, SIGSTOP), 0);
    process_send(target, "\nos.wait() if os.fork() else (__import__('late'), os._exit(0)); "
                         "app.serve()\n");
    process_wait_for(target, "serving\nserving\n");
    cr_assert_eq(kill(pybpf->pid, SIGCONT), 0);
    ask_until(url, "the process ended before");
    process_send(target, "\nimport late; exec(compile('app.serve()', late.__file__, 'exec'))\n");
    const char *fetch = "curl --silent --get --data-urlencode file=\"$1\" \"$0\"source";
    wait_until(strstr(RUN("sh", "-c", fetch, url, scratch_path("late.py"))->out, "process_time"));
}

#define MOVING_SCRIPT(word) MODULE(word) "os.chdir('../project')\nserve()\n"
/* Its blank line tells it from the others even by their module code alone. */
#define UNRELATED_SCRIPT "import os\n\ndef other():\n    pass  # " NEW "\nother()\nother()\n"

/* Runs tool/main.py under a relative name. It moves to project/, whose main.py is `rival`. */
static const char *const *moving_command(const char *rival)
{
    assert_status(RUN_SCRIPT("mkdir -p tool project"), 0);
    scratch_write("tool/main.py", MOVING_SCRIPT(OLD));
    scratch_write("project/main.py", rival);
    let_clocks_move();
    return words_join(ARGS(python_default()->path, "-c"),
                      ARGS("exec(compile(open('main.py').read(), 'main.py', 'exec'))"));
}

static const char *page_after_moving(const char *rival, const char *pwd)
{
    const char *const *command = moving_command(rival);
    struct process_options options = {.folder = scratch_path("tool"),
                                      .environment = ARGS(textf("PWD=%s", pwd))};
    const char *page = PAGE(serving(process_start(command, &options)));
    assert_contains(page, "\"serve\"");
    assert_lacks(page, "project/main.py");
    return page;
}

Test(source_replaced, a_relative_name_leads_to_the_file_that_fits_but_is_not_verified)
{
    const char *page = page_after_moving(UNRELATED_SCRIPT, scratch_path("tool"));
    assert_contains(page, scratch_path("tool/main.py"));
    assert_contains(page, OLD);
    assert_contains(page, IN_DOUBT);
}

Test(source_replaced, a_relative_name_stays_so_if_no_file_fits_or_two_do)
{
    assert_left_out(page_after_moving(UNRELATED_SCRIPT, "/"), MISFIT);
    const char *page = page_after_moving(MOVING_SCRIPT(NEW), scratch_path("tool"));
    assert_lacks(page, "tool/main.py");
    assert_contains(page, IN_DOUBT);
}

Test(source_replaced, a_launched_commands_relative_name_is_sought_where_it_started)
{
    const char *const *command = moving_command(UNRELATED_SCRIPT);
    const char *const *pybpf = ARGS(pybpf_path(), "record", "--idle", "-r", "1000", "--source",
                                    "-o", scratch_path("page.html"), "--");
    scratch_write("tool/main.py", "import os, time\nos.chdir('../project')\n"
                                  "def serve():\n    time.sleep(1)\nserve()\n");
    struct process_options options = {.folder = scratch_path("tool"), .environment = ARGS("PWD=/")};
    assert_status(process_wait(process_start(words_join(pybpf, command), &options)), 0);
    const char *page = decode(scratch_path("page.html"));
    assert_contains(page, scratch_path("tool/main.py"));
    assert_lacks(page, "project/main.py");
}

/* From 3.9 the name of a script is absolute. */
#define RELATIVE_PYTHONS(X, ...) X(2_7, __VA_ARGS__) X(3_8, __VA_ARGS__)

/* As under a supervisor: neither its parent nor $PWD tells where it started. */
TEST_ON(RELATIVE_PYTHONS, source_replaced, a_script_that_has_moved_is_found_by_its_import_path)
{
    assert_status(RUN_SCRIPT("mkdir -p top/tool top/project"), 0);
    scratch_write("top/tool/main.py", MODULE(OLD) "import sys\nsys.path.insert(0, '/usr')\n"
                                                  "os.chdir('project')\nserve()\n");
    let_clocks_move();
    struct process_options options = {.folder = scratch_path("top"), .environment = ARGS("PWD=/")};
    const char *page = PAGE(serving(process_start(ARGS(python->path, "tool/main.py"), &options)));
    assert_contains(page, scratch_path("top/tool/main.py"));
    assert_contains(page, OLD);
}

static const char *report(const char *profile, const char *name)
{
    const char *const *command =
        ARGS(scratch_copy(pybpf_path()), "report", "--source", "-o", scratch_path(name), profile);
    assert_status(
        process_wait(process_start(command, &(struct process_options){.as_nobody = true})), 0);
    return decode(scratch_path(name));
}

Test(source_replaced, a_stored_profile_does_not_get_a_later_text)
{
    const char *path = scratch_write("app.py", SCRIPT(OLD));
    struct process *target = serving(START(python_default()->path, path));
    const char *profile = record("app.pb.gz", ARGS("-p", target->pid_text));
    cr_assert_eq(chmod(profile, 0644), 0);
    assert_contains(report(profile, "before.html"), OLD);
    replace("app.py", SCRIPT(NEW));
    assert_left_out(report(profile, "after.html"), "changed after the recording began");
}
