#include "run/caller.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

/* Users are found without the C library's name services, which a static binary lacks. */
struct account {
    struct passwd entry;
    char strings[BUFSIZ];
};

static bool read_account(FILE *file, uid_t uid, struct account *account)
{
    struct passwd *found;
    while (file && !fgetpwent_r(file, &account->entry, account->strings, BUFSIZ, &found))
        if (found->pw_uid == uid)
            return true;
    return false;
}

static bool account_find_in_file(uid_t uid, struct account *account)
{
    AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
    return read_account(file, uid, account);
}

/* `getent` and `id` know every source of users, as a static binary could not. The files in /etc
 * stand in for them in a root that has no shell. */
static bool account_find(uid_t uid, struct account *account)
{
    AUTO_FREE char *command = xasprintf("PATH=/usr/bin:/bin getent passwd %u 2>/dev/null", uid);
    FILE *answer = popen(command, "re");
    bool found = read_account(answer, uid, account);
    if (answer)
        pclose(answer);
    return found || account_find_in_file(uid, account);
}

/* An array, empty when `id` cannot be run. */
static gid_t *groups_from_id(uid_t uid)
{
    gid_t *groups = NULL;
    AUTO_FREE char *command = xasprintf("PATH=/usr/bin:/bin id -G %u 2>/dev/null", uid);
    FILE *answer = popen(command, "re");
    char word[16];
    uint64_t group;
    while (answer && fscanf(answer, "%15s", word) == 1)
        if (parse_number(word, &group))
            array_push(groups, (gid_t)group);
    if (answer)
        pclose(answer);
    return groups;
}

static gid_t *groups_from_file(const char *user)
{
    gid_t *groups = NULL;
    AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
    for (const struct group *group; file && (group = fgetgrent(file));)
        for (char *const *member = group->gr_mem; *member; member++)
            if (text_equal(*member, user))
                array_push(groups, group->gr_gid);
    return groups;
}

/* An array that starts with `gid`. `user` is NULL for one who has no name. */
static gid_t *account_groups(uid_t uid, gid_t gid, const char *user)
{
    AUTO_ARRAY gid_t *listed = groups_from_id(uid);
    if (!listed && user)
        listed = groups_from_file(user);
    gid_t *groups = NULL;
    array_push(groups, gid);
    array_each(group, listed)
        if (*group != gid && array_length(groups) < NGROUPS_MAX)
            array_push(groups, *group);
    return groups;
}

char *user_name(uid_t uid)
{
    struct account account;
    if (!account_find_in_file(uid, &account))
        return xasprintf("%u", uid);
    return utf8_clean(account.entry.pw_name, strlen(account.entry.pw_name));
}

static bool read_id(const char *variable, uint32_t *id)
{
    const char *text = getenv(variable);
    uint64_t number;
    if (!text || !parse_number(text, &number) || number >= UINT32_MAX)
        return false;
    *id = number;
    return true;
}

static bool find_caller(struct owner *caller)
{
    if (geteuid() || !read_id("SUDO_UID", &caller->uid) || !caller->uid)
        return false;
    if (!read_id("SUDO_GID", &caller->gid))
        caller->gid = caller->uid;
    return true;
}

struct owner caller_owner(void)
{
    struct owner caller;
    return find_caller(&caller) ? caller : owner_self();
}

static void replace_variable(const char *variable, const char *roots, const char *callers)
{
    const char *value = getenv(variable);
    if (value && text_equal(value, roots))
        setenv(variable, callers, true);
}

/* sudo has put root's name and home in the environment, and the caller cannot use that home. */
static void restore_environment(const struct passwd *entry)
{
    replace_variable("HOME", "/root", entry->pw_dir);
    replace_variable("USER", "root", entry->pw_name);
    replace_variable("LOGNAME", "root", entry->pw_name);
}

gid_t *caller_groups(void)
{
    struct owner caller;
    if (!find_caller(&caller))
        return NULL;
    struct account account;
    bool named = account_find_in_file(caller.uid, &account);
    return account_groups(caller.uid, caller.gid, named ? account.entry.pw_name : NULL);
}

bool caller_become(struct error *err)
{
    struct owner caller;
    if (!find_caller(&caller))
        return true;
    struct account account;
    if (account_find(caller.uid, &account))
        restore_environment(&account.entry);
    AUTO_ARRAY gid_t *groups = caller_groups();
    if (setgroups(array_length(groups), groups) || setresgid(caller.gid, caller.gid, caller.gid) ||
        setresuid(caller.uid, caller.uid, caller.uid)) {
        error_set_errno(err, errno, "cannot become user %u, who ran sudo", caller.uid);
        return error_remedy(err, "unset SUDO_UID to run the command as root");
    }
    return true;
}

static void act_as(const struct owner *caller)
{
    setfsgid(caller ? caller->gid : getegid());
    setfsuid(caller ? caller->uid : geteuid());
}

/* The caller's own rights come first, since root may have none on a network file system. */
static struct output *open_for_caller(struct output *(*open)(const char *, mode_t, struct error *),
                                      const char *path, struct error *err)
{
    struct owner caller;
    if (!find_caller(&caller))
        return open(path, 0666, err);
    act_as(&caller);
    struct output *output = open(path, 0666, err);
    act_as(NULL);
    if (!output && err->code == EACCES && (output = open(path, 0666, err)))
        output_give_new_file(output, caller);
    return output;
}

struct output *caller_open_output(const char *path, struct error *err)
{
    return open_for_caller(output_open, path, err);
}

struct output *caller_open_new(const char *path, struct error *err)
{
    return open_for_caller(output_open_new, path, err);
}

/* Gives 0 or an errno value. One that only root can make is left open, so that the caller can reach
 * their files in it. */
static int make_one_folder(const char *path)
{
    struct owner caller;
    bool has_caller = find_caller(&caller);
    act_as(has_caller ? &caller : NULL);
    int code = mkdir(path, 0700) ? errno : 0;
    act_as(NULL);
    if (has_caller && code == EACCES)
        code = mkdir(path, 0755) ? errno : 0;
    return code == EEXIST ? 0 : code;
}

bool caller_make_folder(const char *path, struct error *err)
{
    AUTO_FREE char *parent = xstrdup(path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        make_one_folder(parent); /* a failure that matters shows below */
        *slash = '/';
    }
    int code = make_one_folder(path);
    if (!code)
        return true;
    error_set_errno(err, code, "cannot create %s", path);
    return error_remedy(err, "choose a path that you can write to");
}

bool caller_commit_output(struct output *output, struct error *err)
{
    struct owner caller;
    if (find_caller(&caller) && output_opener(output) == caller.uid)
        act_as(&caller);
    bool committed = output_commit(output, err);
    act_as(NULL);
    return committed;
}
