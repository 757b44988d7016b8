/* The Dockerfile and the DaemonSet. guest/guest.py runs them. */
#include "packages/installed.h"

#define DOCKERFILE PROJECT_ROOT "/scripts/Dockerfile"
#define DAEMONSET PROJECT_ROOT "/scripts/daemonset.yaml"
#define IMAGE scratch_path("image")

static const char *edited(const char *path, const char *edit)
{
    return scratch_write(text_base_name(path), SUCCEED("sed", edit, path));
}

static struct process *validate(const char *manifest, const char *release)
{
    const char *python = python_require("kubernetes-3.12")->path;
    return RUN(python, "-m", "kubernetes_validate", "--strict", "-k", release, manifest);
}

Test(deployed, the_daemonset_fits_the_schemas)
{
    assert_contains(output_of(validate(DAEMONSET, "1.30")), "daemonset/pybpf");
    assert_contains(output_of(validate(DAEMONSET, "1.37")), "daemonset/pybpf");
    const struct process *misspelt = validate(edited(DAEMONSET, "s/hostPID/hostPid/"), "1.37");
    cr_assert_neq(misspelt->status, 0);
    assert_contains(misspelt->out, "hostPid");
    cr_assert_neq(validate(edited(DAEMONSET, "s/hostPID: true/hostPID: 1/"), "1.37")->status, 0);
}

static struct process *build_image(const char *dockerfile)
{
    require_root();
    const char *script = PROJECT_ROOT "/tests/packages/guest/image";
    return RUN(script, dockerfile, BUILD_FOLDER, IMAGE);
}

Test(deployed, the_dockerfile_builds)
{
    assert_status(build_image(DOCKERFILE), 0);
    assert_contains(SUCCEED("chroot", IMAGE, "/pybpf", "--version"), PYBPF_VERSION);
    cr_assert(file_exists(textf("%s/tmp", IMAGE)));
    const struct process *misspelt = build_image(edited(DOCKERFILE, "s/^WORKDIR/WORKDIRECTORY/"));
    cr_assert_neq(misspelt->status, 0);
    assert_contains(misspelt->err, "WORKDIRECTORY");
}
