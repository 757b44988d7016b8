/* pip, in a fresh virtual environment and with no index to download from. */
#include "packages/installed.h"

#define VENV scratch_path("venv")
#define PIP(...) SUCCEED(textf("%s/bin/pip", VENV), "--disable-pip-version-check", __VA_ARGS__)

static void check_pip_installs(const char *what)
{
    SUCCEED(python_default()->path, "-m", "venv", VENV);
    PIP("install", "--no-index", "--no-cache-dir", what);
    assert_installed(VENV);
    assert_no_links(VENV);
    const char *notices = SUCCEED("find", VENV, "-name", "NOTICES", "-exec", "cat", "{}", "+");
    assert_contains(notices, "GNU LESSER GENERAL PUBLIC LICENSE");
    PIP("uninstall", "--yes", "pybpf");
    cr_assert_str_empty(SUCCEED("find", VENV, "-name", "*pybpf*"));
}

Test(pip, installs_the_wheel)
{
    check_pip_installs(built_package(".whl"));
}

Test(pip, installs_from_the_checkout)
{
    check_pip_installs(PROJECT_ROOT);
}

/* One build from nothing shows both that git URLs work and that the source archive is whole. */
Test(pip, installs_from_a_git_url_of_the_source_archive)
{
    const char *code = "import sys; sys.path[0] = sys.argv[1]; import backend; "
                       "backend.build_sdist(sys.argv[2])";
    const char *folder = PROJECT_ROOT "/scripts/package";
    SUCCEED(python_default()->path, "-Bc", code, folder, scratch_folder());
    const char *source = scratch_path("pybpf-" PYBPF_VERSION);
    SUCCEED("tar", "-C", scratch_folder(), "-xf", textf("%s.tar.gz", source));
    SUCCEED("git", "init", source);
    SUCCEED("git", "-C", source, "add", ".");
    SUCCEED("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@pybpf.invalid",
            "commit", "--message=Test");
    check_pip_installs(textf("git+file://%s", source));
}
