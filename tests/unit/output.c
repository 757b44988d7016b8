/* Result files appear whole or not at all, on the real file system. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/output.h"
#include "base/rescue.h"
#include "support/test.h"

static struct error err;

/* Writes `copies` of `text`. */
static bool write_output(const char *path, const char *text, size_t copies)
{
    AUTO(output_destroyp) struct output *output = output_open(path, 0666, &err);
    for (size_t i = 0; output && i < copies; i++)
        fputs(text, output_stream(output));
    return output && output_commit(output, &err);
}

static int count_entries(const char *path)
{
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    int count = -2; /* "." and ".." */
    while (folder && readdir(folder))
        count++;
    return count;
}

static const char *make_folder(const char *name)
{
    cr_assert_eq(mkdir(scratch_path(name), 0755), 0);
    return scratch_path(name);
}

static void enter_private_mounts(void)
{
    require_root();
    scratch_folder(); /* first, or our mounts would keep it from being removed */
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
}

Test(output, a_replaced_file_changes_only_at_commit_and_keeps_its_mode)
{
    const char *folder = make_folder("in"), *path = scratch_write("in/out", "old");
    chmod(path, 0640);
    AUTO(output_destroyp) struct output *output = output_open(path, 0666, &err);
    fputs("new", output_stream(output));
    fflush(output_stream(output));
    cr_assert_str_eq(file_read(path, NULL), "old");
    cr_assert(output_commit(output, &err), "%s", err.cause);
    cr_assert_str_eq(file_read(path, NULL), "new");
    struct stat status;
    cr_assert(stat(path, &status) == 0 && (status.st_mode & ALLPERMS) == 0640);
    cr_assert_eq(count_entries(folder), 1);
}

Test(output, sigkill_leaves_nothing)
{
    const char *folder = make_folder("in"), *path = scratch_path("in/out");
    pid_t child = fork();
    if (child == 0) {
        FILE *stream = output_stream(output_open(path, 0666, &err));
        fputs("half", stream);
        fflush(stream);
        raise(SIGKILL);
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
    cr_assert_eq(count_entries(folder), 0);
}

Test(output, a_bad_path_fails_at_open_with_a_remedy)
{
    cr_assert(symlink("loop", scratch_path("loop")) == 0);
    const struct {
        const char *path;
        int code;
    } cases[] = {
        {scratch_path("absent/out"), ENOENT},
        {scratch_folder(), EISDIR},
        {textf("%s/", scratch_folder()), EISDIR},
        {scratch_path("loop"), ELOOP},
        {scratch_path(textf("%0300d", 0)), ENAMETOOLONG},
        {"/dev/fd/999", EBADF},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_null(output_open(cases[i].path, 0666, &err), "%s", cases[i].path);
        cr_assert(err.code == cases[i].code && *err.remedy, "%s", err.cause);
    }
}

Test(output, our_own_link_is_followed_and_kept)
{
    make_folder("in");
    cr_assert(symlink("in/real", scratch_path("link")) == 0);
    cr_assert(write_output(scratch_path("link"), "one", 1), "%s", err.cause);
    cr_assert(write_output(scratch_path("link"), "two", 1), "%s", err.cause);
    cr_assert_str_eq(file_read(scratch_path("in/real"), NULL), "two");
}

Test(output, another_users_link_or_pipe_is_refused)
{
    require_root();
    const char *precious = scratch_write("precious", "safe");
    const char *link = scratch_path("link"), *fifo = scratch_path("fifo");
    cr_assert(symlink(precious, link) == 0 && lchown(link, NOBODY, NOBODY) == 0);
    cr_assert(mkfifo(fifo, 0666) == 0 && chown(fifo, NOBODY, NOBODY) == 0);
    cr_assert_not(write_output(link, "x", 1));
    assert_contains(err.cause, "symbolic link that another user");
    cr_assert_not(write_output(fifo, "x", 1));
    assert_contains(err.cause, "pipe that another user");
    cr_assert_str_eq(file_read(precious, NULL), "safe");
}

Test(output, a_link_made_after_open_is_replaced_and_not_followed)
{
    const char *precious = scratch_write("precious", "safe"), *path = scratch_path("out");
    AUTO(output_destroyp) struct output *output = output_open(path, 0666, &err);
    cr_assert(symlink(precious, path) == 0);
    fputs("new", output_stream(output));
    cr_assert(output_commit(output, &err), "%s", err.cause);
    cr_assert_str_eq(file_read(precious, NULL), "safe");
    cr_assert_str_eq(file_read(path, NULL), "new");
}

Test(output, a_descriptor_keeps_its_append_mode)
{
    const char *path = scratch_write("log", "first ");
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND);
    cr_assert(write_output(textf("/dev/fd/%d", fd), "second", 1), "%s", err.cause);
    cr_assert_str_eq(file_read(path, NULL), "first second");
}

Test(output, a_full_device_is_reported)
{
    cr_assert_not(write_output("/dev/full", "x", 1));
    cr_assert_eq(err.code, ENOSPC);
}

Test(output, the_file_size_limit_is_an_error_and_not_death)
{
    const char *path = scratch_write("out", "old");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100 * KIB, 100 * KIB});
    cr_assert_not(write_output(path, "0123456789", 100000));
    assert_contains(err.remedy, "ulimit -f");
    cr_assert_str_eq(file_read(path, NULL), "old");
}

Test(output, a_full_disk_leaves_the_old_file)
{
    enter_private_mounts();
    const char *folder = make_folder("small");
    cr_assert_eq(mount("tmpfs", folder, "tmpfs", 0, "size=64k"), 0);
    const char *path = scratch_write("small/out", "old");
    cr_assert_not(write_output(path, "0123456789", 100000));
    cr_assert_eq(err.code, ENOSPC);
    cr_assert_str_eq(file_read(path, NULL), "old");
    cr_assert_eq(count_entries(folder), 1);
}

Test(output, a_file_that_is_mounted_by_itself_is_overwritten)
{
    enter_private_mounts();
    const char *real = scratch_write("real", "old and long"), *path = scratch_write("out", "");
    cr_assert_eq(mount(real, path, NULL, MS_BIND, NULL), 0);
    cr_assert(write_output(path, "new", 1), "%s", err.cause);
    cr_assert_str_eq(file_read(real, NULL), "new");
}

Test(output, a_draft_that_cannot_be_linked_is_copied)
{
    enter_private_mounts();
    const char *folder = make_folder("in"), *path = scratch_path("in/out");
    cr_assert_eq(mount("tmpfs", "/proc", "tmpfs", 0, NULL), 0);
    bool written = write_output(path, "0123456789", 10000);
    cr_assert_eq(umount("/proc"), 0);
    cr_assert(written, "%s", err.cause);
    cr_assert_eq(strlen(file_read(path, NULL)), 100000);
    cr_assert_eq(count_entries(folder), 1);
}

Test(output, the_acting_user_owns_a_new_file_and_cannot_replace_roots)
{
    require_root();
    const char *roots = scratch_write("roots", "old");
    chmod(roots, 0644);
    setfsuid(NOBODY);
    bool made = write_output(scratch_path("new"), "x", 1), replaced = write_output(roots, "x", 1);
    setfsuid(0);
    struct stat status;
    cr_assert(made && stat(scratch_path("new"), &status) == 0 && status.st_uid == NOBODY);
    cr_assert(!replaced && err.code == EACCES);
}

static const char *mount_small_disk(const char *name)
{
    const char *folder = make_folder(name);
    cr_assert_eq(mount("tmpfs", folder, "tmpfs", 0, "size=64k"), 0);
    return folder;
}

Test(output, a_disk_that_is_already_full_is_refused_at_open)
{
    enter_private_mounts();
    mount_small_disk("small");
    file_write(scratch_path("small/filler"), keep(xcalloc(64, KIB)), 64 * KIB);
    AUTO_CLOSE int redirected = open(scratch_path("small/stdout"), O_WRONLY | O_CREAT, 0600);
    const char *paths[] = {scratch_path("small/new"), scratch_path("small/filler"),
                           textf("/dev/fd/%d", redirected)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        cr_assert_null(output_open(paths[i], 0666, &err), "%s", paths[i]);
        cr_assert_eq(err.code, ENOSPC);
    }
}

static void assert_rivals_are_spared(void)
{
    const char *folder = make_folder("in"), *path = scratch_write("in/3.9-a.pb.gz", "first");
    AUTO(output_destroyp) struct output *output = output_open_new(path, 0666, &err);
    const char *late = scratch_write("in/3.9-a-2.pb.gz", "second");
    cr_assert(symlink("absent", scratch_path("in/3.9-a-3.pb.gz")) == 0);
    fputs("ours", output_stream(output));
    cr_assert(output_commit(output, &err), "%s", err.cause);
    cr_assert_str_eq(output_path(output), scratch_path("in/3.9-a-4.pb.gz"));
    cr_assert_str_eq(file_read(output_path(output), NULL), "ours");
    cr_assert_str_eq(file_read(path, NULL), "first");
    cr_assert_str_eq(file_read(late, NULL), "second");
    cr_assert_eq(count_entries(folder), 4);
}

Test(output, a_chosen_name_replaces_nothing)
{
    assert_rivals_are_spared();
}

static void make_call_fail(unsigned call, unsigned code)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(steps), steps};
    cr_assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

Test(output, a_chosen_name_replaces_nothing_without_links_or_flags_for_rename)
{
    make_call_fail(SYS_linkat, EPERM);
    make_call_fail(SYS_renameat2, EINVAL);
    assert_rivals_are_spared();
}

Test(output, a_private_result_takes_the_place_of_another_users_public_file)
{
    require_root();
    const char *path = scratch_write("out", "old");
    cr_assert(chmod(path, 0666) == 0 && chown(path, NOBODY, NOBODY) == 0);
    AUTO(output_destroyp) struct output *output = output_open(path, 0666, &err);
    output_keep_private(output, owner_self());
    cr_assert(output_commit(output, &err), "%s", err.cause);
    struct stat status;
    cr_assert(stat(path, &status) == 0 && status.st_uid == 0);
    cr_assert_eq(status.st_mode & ALLPERMS, 0600);
}

Test(output, a_rescue_passes_over_a_full_folder_and_is_its_owners_alone)
{
    enter_private_mounts();
    const char *small = mount_small_disk("small"), *roomy = make_folder("roomy");
    setenv("TMPDIR", small, true);
    cr_assert_eq(mount(roomy, "/var/tmp", NULL, MS_BIND, NULL), 0);
    const char *taken = scratch_write("roomy/pybpf-a.svg", "theirs");
    cr_assert(
        rescue_bytes("a.svg", (struct owner){NOBODY, NOBODY}, keep(xcalloc(1, MIB)), MIB, &err));
    assert_contains(err.remedy, "/var/tmp/pybpf-a-2.svg");
    struct stat status;
    cr_assert(stat("/var/tmp/pybpf-a-2.svg", &status) == 0 && status.st_size == MIB);
    cr_assert(status.st_uid == NOBODY && (status.st_mode & ALLPERMS) == 0600);
    cr_assert_str_eq(file_read(taken, NULL), "theirs");
    cr_assert_eq(count_entries(small), 0);
}

Test(output, a_spill_outgrows_every_folder_and_keeps_its_content)
{
    enter_private_mounts();
    setenv("TMPDIR", "/var/tmp", true);
    cr_assert(mount("tmpfs", "/var/tmp", "tmpfs", 0, "size=64k") == 0 &&
              mount("tmpfs", "/tmp", "tmpfs", 0, "size=128k") == 0);
    AUTO(spill_deinit) struct spill spill;
    cr_assert(spill_init(&spill, &err));
    uint32_t row[750];
    for (uint32_t i = 0; i < 100; i++) {
        row[0] = row[COUNT_OF(row) - 1] = i;
        cr_assert_eq(spill_write(&spill, row, sizeof(row), (off_t)(i * sizeof(row))), 0);
    }
    for (uint32_t i = 0; i < 100; i++) {
        cr_assert_eq(pread(spill.fd, row, sizeof(row), (off_t)(i * sizeof(row))), sizeof(row));
        cr_assert(row[0] == i && row[COUNT_OF(row) - 1] == i);
    }
    cr_assert(umount("/tmp") == 0);
}
