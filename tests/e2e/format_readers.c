/* Other people's programs read what we write: `go tool pprof` and xmllint. */
#include "formats/pprof.h"
#include "support/made_profile.h"
#include "support/test.h"

static const char *go_pprof(const char *report, const char *path)
{
    struct process *pprof = RUN(require_tool("go"), "tool", "pprof", report, path);
    assert_status(pprof, 0);
    return pprof->out;
}

static struct profile *detailed_profile(void)
{
    struct profile *profile = made_profile();
    struct profile_info *info = profile_edit_info(profile);
    info->title = profile_intern_string(profile, "python app.py --secret");
    info->losses.torn = 2;
    struct label host = {profile_intern_string(profile, "host"),
                         profile_intern_string(profile, "web1")};
    struct origin origin = *profile_origin(profile, made_thread(profile, 11, "worker"));
    origin.labels = profile_intern_labels(profile, &host, 1);
    origin_id thread = profile_intern_origin(profile, &origin);
    made_add(profile, made_stack(profile, "<module>:3 n/memcpy"), thread, THREAD_RUNNING, 0, 3);
    made_add(profile, made_stack(profile, "<module>:4 [gc]"), thread, THREAD_HOLDING_GIL, 3, 1);
    return profile;
}

Test(format_readers, pprof_shows_frames_labels_mappings_and_losses)
{
    const char *path = made_file(detailed_profile(), "pprof");
    const char *raw = go_pprof("-raw", path);
    const char *const parts[] = {
        "Comment: pybpf.sampler=bpf\n",
        "Comment: pybpf.torn=2\n",
        "Period: 10000000\n",
        "samples/count cpu/nanoseconds\n",
        " 3   30000000: 1 2 \n",
        "host:[web1]",
        "thread_name:[worker]",
        "thread_state:[holding_gil]",
        "pid:[10]",
        "<module> /srv/app.py:3",
        "0x1234 M=2 memcpy",
        "/lib/libc.so.6 b01d1d [FN]",
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(raw, parts[i]);
    const char *top = go_pprof("-top", path);
    assert_contains(top, "30ms 75.00% 75.00%       30ms 75.00%  memcpy\n");
    assert_contains(top, "40ms   100%  <module>\n");
}

Test(format_readers, pprof_keeps_a_hostile_name)
{
    const char *raw = go_pprof("-raw", made_file(made_hostile_profile(), "pprof"));
    assert_contains(raw, HOSTILE_NAME);
}

Test(format_readers, the_flame_graph_needs_no_script_to_show_shares_and_losses)
{
    const char *path = made_file(detailed_profile(), "flamegraph");
    const char *titles = xpath(path, "//*[local-name()='title']/text()");
    assert_contains(titles, "all (4 samples, 100%)");
    assert_contains(titles, "memcpy (libc.so.6) (3 samples, 75.00%)");
    const char *header = xpath(path, "string(//*[@id='header'])");
    assert_contains(header, "bpf sampler, 2 lost");
    assert_contains(header, "Python\nNative\nGC\n");
    cr_assert_str_eq(xpath(path, "string(//*[starts-with(*[1], 'memcpy')]/*[2]/@width)"),
                     "881.00\n");
}

Test(format_readers, a_hostile_name_adds_no_element_to_the_flame_graph)
{
    const char *path = made_file(made_hostile_profile(), "flamegraph");
    const char *title = xpath(path, "string(//*[@id='title'])");
    assert_contains(title, "a;b <i>&\"q'\\ ]]></script>\\n\\x1b[");
    cr_assert_str_eq(xpath(path, "count(//*[local-name()='i'])"), "0\n");
}
