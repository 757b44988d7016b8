/* The labels app, pod, namespace and container_name. tests/frameworks/apps.c has the servers. */
#include "support/names.h"

#include "support/host.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "7c1e0a52-93f4-4b6d-8a10-5e2f9d3c4b71"
#define HASH "5f0d2c9be3a14876b1c2d3e4f5a60718"
#define SLICE "kubepods-burstable-pod7c1e0a52_93f4_4b6d_8a10_5e2f9d3c4b71.slice"

TestSuite(names, .init = pid_namespace_enter, .fini = cgroups_remove);

static struct process *start_named(const struct python *python, const char *name)
{
    const char *const *environment = ARGS(textf("OTEL_SERVICE_NAME=%s", name), "KEY=hunter2");
    return python_start_target(python, ARGS("worker.py"),
                               &(struct process_options){.environment = environment});
}

/* Gives the profile, in which every sleeper has samples. */
static const char *record_once(const char *label)
{
    const char *path = scratch_path("all.pb.gz");
    assert_status(RUN_PYBPF("record", "--all", "--idle", "-d", "0.2", "--label", label, "-o", path),
                  0);
    return path;
}

Test(names, an_app_is_named_by_its_environment_or_by_the_user)
{
    start_named(python_require("2.7"), "till");
    start_named(python_default(), "kassé");
    start_named(python_default(), "not\xff");
    start_named(python_default(), textf("%0129d", 0));
    assert_names(NAMES("app"), "till kassé - -");
    assert_names(NAMES("service"), "worker.py worker.py worker.py worker.py");
    assert_names(names_recorded(record_once("app=mine"), "app"), "mine");
}

/* In the test's own mount namespace. */
static void make_logs(const char *paths)
{
    assert_status(RUN_SCRIPT("mount -t tmpfs tmpfs /var/log && cd /var/log && mkdir -p %s", paths),
                  0);
}

static const char *make_container(const char *pod)
{
    cgroup_make(pod);
    return cgroup_make(textf("%s/cri-containerd-" ID ".scope", pod));
}

static void assert_pod(const char *pod, const char *namespace, const char *container)
{
    const struct process *ps = RUN_PYBPF("ps", "--json");
    assert_names(names_listed(ps, "pod"), pod);
    assert_names(names_listed(ps, "namespace"), namespace);
    assert_names(names_listed(ps, "container_name"), container);
}

Test(names, a_pod_is_named_by_its_containers_log)
{
    worker_start_in_cgroup(make_container(SLICE));
    make_logs("containers/other_prod_web-f" ID ".log containers/Not_a_Name-" ID ".log");
    assert_pod("-", "-", "-");

    make_logs("containers/shop-7d4b9.eu_prod_web-main-" ID ".log");
    assert_pod("shop-7d4b9.eu", "prod", "web-main");
    const char *profile = record_once("pod=mine");
    assert_names(names_recorded(profile, "pod"), "mine");
    assert_names(names_recorded(profile, "namespace"), "prod");
    assert_names(names_recorded(profile, "container_name"), "web-main");
}

Test(names, a_pod_that_is_starting_is_named_by_its_uid)
{
    worker_start_in_cgroup(make_container(SLICE));
    worker_start_in_cgroup(make_container("pod" UID));
    worker_start_in_cgroup(cgroup_make("shop.service"));
    make_logs("pods/prod_shop-0_" UID " pods/prod_other_0" UID);
    assert_pod("shop-0 shop-0 -", "prod prod -", "- - -");

    assert_status(RUN_SCRIPT("log=pods/" UID "/containers/web/5f1c2a; mkdir -p ${log%%/*} && "
                             "touch $log termination-log && mount --bind $log termination-log"),
                  0);
    assert_pod("shop-0 shop-0 -", "prod prod -", "web web -");
}

/* A static pod's UID is a hash, and the kubelet cuts the name of a container's log to 255 bytes. */
Test(names, a_static_pod_with_a_long_name_is_named_under_cri_o)
{
    const char *name = textf("proxy-%0180d.eu.example", 0);
    cgroup_make("kubepods-pod" HASH ".slice");
    cgroup_make("kubepods-pod" HASH ".slice/crio-" ID ".scope");
    worker_start_in_cgroup(cgroup_make("kubepods-pod" HASH ".slice/crio-" ID ".scope/container"));
    make_logs(textf("pods/kube-system_%s_" HASH " containers/%.251s.log", name,
                    textf("%s_kube-system_web-" ID, name)));
    assert_pod(name, "kube-system", "-");
}

Test(names, from_a_container_the_hosts_processes_keep_their_unit)
{
    worker_start_in_cgroup(cgroup_make("shop.service"));
    worker_start_in_cgroup(make_container(SLICE));
    worker_start_in_container(python_require("3.12"), false);
    make_logs("containers/shop-0_prod_web-" ID ".log");
    const struct process *ps =
        RUN("unshare", "--mount", "--cgroup", target_path("own_root.sh"),
            mkdtemp(textf("%s", scratch_path("root-XXXXXX"))), pybpf_path(), "ps", "--json");
    assert_names(names_listed(ps, "service"), "shop.service worker.py app.py");
    assert_names(names_listed(ps, "pod"), "- shop-0 -");
    cr_assert(text_starts_with(names_listed(ps, "container"), "- 0123456789ab ns-"), "%s", ps->out);
}
