/* What a server needs to know of us. It comes from a file or the environment, never from a command
 * line, which every user can read. */
#pragma once

#include "base/error.h"

/* Each is NULL or one line of text. */
struct auth {
    char *user;
    char *password;
    char *token;
    char *tenant;
    char *ca_file;
};

/* Reads the environment and then `path`, whose values win. NULL stands for $PYBPF_CREDENTIALS, if
 * that is set. Call auth_deinit even after a failure. */
bool auth_init(struct auth *auth, const char *path, struct error *err);
void auth_deinit(struct auth *auth);
/* Overwrites any secret that `text` quotes. */
void auth_redact(const struct auth *auth, char *text);
/* Takes the secret ones out of the environment. */
void auth_unset(void);
