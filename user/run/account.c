#include "run/account.h"

#include <grp.h>
#include <limits.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

static bool read_account(FILE *file, uid_t uid, struct account *account)
{
    struct passwd *found;
    while (file && !fgetpwent_r(file, &account->entry, account->strings, BUFSIZ, &found))
        if (found->pw_uid == uid)
            return true;
    return false;
}

bool account_find_in_file(uid_t uid, struct account *account)
{
    AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
    return read_account(file, uid, account);
}

/* `getent` and `id` know every source of users, as a static binary could not. The files in /etc
 * stand in for them in a root that has no shell. */
bool account_find(uid_t uid, struct account *account)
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

gid_t *account_groups(uid_t uid, gid_t gid, const char *user)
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
