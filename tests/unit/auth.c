/* The file of a server's credentials, as people write it. */
#include <sys/stat.h>

#include "servers/auth.h"
#include "support/test.h"

/* Gives "USER:PASSWORD", or why the file was refused. */
static const char *read_as(const char *text)
{
    const char *path = scratch_write("credentials", text);
    cr_assert_eq(chmod(path, 0600), 0);
    struct error err;
    AUTO(auth_deinit) struct auth auth;
    if (!auth_init(&auth, path, &err))
        return textf("%s", err.cause);
    return textf("%s:%s", auth.user ?: "", auth.password ?: "");
}

Test(auth, any_line_ending_will_do)
{
    cr_assert_str_eq(read_as("# prod\nPYBPF_USER=me\nPYBPF_PASSWORD=a b\n"), "me:a b");
    cr_assert_str_eq(read_as("# prod\r\nPYBPF_USER=me\r\nPYBPF_PASSWORD=a b\r\n"), "me:a b");
    cr_assert_str_eq(read_as("# prod\rPYBPF_USER=me\rPYBPF_PASSWORD=a b\r"), "me:a b");
}

Test(auth, what_may_be_a_comment_is_refused_without_the_secret)
{
    cr_assert_str_eq(read_as("PYBPF_PASSWORD=a#b"), ":a#b");
    cr_assert_str_eq(read_as("PYBPF_PASSWORD='a #b'"), ":a #b");
    const char *refusal = read_as("PYBPF_USER=me\nPYBPF_PASSWORD='hunter2'  # new\n");
    assert_contains(refusal, "line 2: the # in PYBPF_PASSWORD");
    assert_lacks(refusal, "hunter2");
}
