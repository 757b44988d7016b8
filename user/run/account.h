/* Users and their groups, without the C library's name services, which a static binary lacks. */
#pragma once

#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>

struct account {
    struct passwd entry;
    char strings[BUFSIZ];
};

/* Asks only /etc/passwd, so it runs no program. */
bool account_find_in_file(uid_t uid, struct account *account);
bool account_find(uid_t uid, struct account *account);
/* An array that starts with `gid`. `user` is NULL for one who has no name. */
gid_t *account_groups(uid_t uid, gid_t gid, const char *user);
