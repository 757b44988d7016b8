/* What a server needs to know of us. It comes from a file or the environment, never from a command
 * line, which every user can read. */
#pragma once

#include "base/error.h"

/* Each is NULL or one line of text. */
struct credentials {
    char *user;
    char *password;
    char *token;
    char *tenant;
    char *ca_file;
};

/* Reads the environment and then `path`, whose values win. NULL stands for $PYBPF_CREDENTIALS, if
 * that is set. Call credentials_deinit even after a failure. */
bool credentials_init(struct credentials *credentials, const char *path, struct error *err);
void credentials_deinit(struct credentials *credentials);
/* Overwrites any secret that `text` quotes. */
void credentials_redact(const struct credentials *credentials, char *text);
/* Takes the secret ones out of the environment. */
void credentials_unset(void);
