/* `make install` and `make uninstall`, into a scratch folder. */
#include "packages/installed.h"

#define DESTDIR scratch_path("stage here")
#define PREFIX textf("%s/opt/tools", DESTDIR)
#define MAKE(...)                                                                                  \
    RUN("make", "-C", PROJECT_ROOT, textf("DESTDIR=%s", DESTDIR), "PREFIX=/opt/tools", __VA_ARGS__)

Test(install, records_and_uninstalls)
{
    assert_status(MAKE("install"), 0);
    assert_installed(PREFIX);
    assert_no_links(PREFIX);
    assert_contains(file_read(textf("%s/share/doc/pybpf/examples/pybpf.service", PREFIX), NULL),
                    "ExecStart=/opt/tools/bin/pybpf ");
    assert_status(MAKE("uninstall"), 0);
    cr_assert_str_empty(SUCCEED("find", DESTDIR, "-not", "-type", "d"));
}

Test(install, links_are_made_on_request)
{
    for (int round = 0; round < 2; round++)
        assert_status(MAKE("install", "STATIC=1", "LINKS=py-spy pyflame"), 0);
    assert_contains(SUCCEED(textf("%s/bin/py-spy", PREFIX), "--version"), "py-spy 0.4.2 (pybpf");
    assert_contains(SUCCEED(textf("%s/bin/pyflame", PREFIX), "--help"), "Usage: pyflame");
    assert_status(MAKE("uninstall"), 0);
    cr_assert_str_empty(SUCCEED("find", DESTDIR, "-not", "-type", "d"));
}

Test(install, the_real_py_spy_is_left_alone)
{
    const char *py_spy = textf("%s/bin/py-spy", PREFIX);
    SUCCEED("install", "-D", scratch_write("real", "the real one"), py_spy);
    struct process *make = MAKE("install", "LINKS=py-spy");
    assert_status(make, 2);
    assert_contains(make->err, "py-spy");
    assert_status(MAKE("uninstall"), 0);
    cr_assert_str_eq(file_read(py_spy, NULL), "the real one");
}
