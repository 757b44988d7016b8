/* A process that outlives the test to end its children and remove its files, even after a crash. */
#include "support/janitor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/check.h"

static pid_t group;
static char folder[] = "/tmp/pybpf-test-XXXXXX";

/* The janitor leads the group, so its id cannot pass to a stranger before the kill. */
static void clean_up_after_test(int test_is_alive)
{
    dup2(test_is_alive, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        ;
    pid_t doomed = getpid();
    if (fork() == 0) {
        setpgid(0, 0);
        kill(-doomed, SIGKILL);
        execlp("rm", "rm", "-rf", "--one-file-system", folder, NULL);
        _exit(1);
    }
    for (;;)
        pause();
}

static void janitor_start(void)
{
    if (group)
        return;
    int ends[2];
    cr_assert(mkdtemp(folder) && chmod(folder, 0777) == 0 && pipe2(ends, O_CLOEXEC) == 0);
    group = fork();
    if (group == 0) {
        setpgid(0, 0);
        signal(SIGHUP, SIG_IGN); /* sent to an orphaned group that has a stopped member */
        clean_up_after_test(ends[0]);
    }
    cr_assert(group > 0 && setpgid(group, group) == 0);
    close(ends[0]);
}

pid_t janitor_group(void)
{
    janitor_start();
    return group;
}

const char *janitor_folder(void)
{
    janitor_start();
    return folder;
}
