/* What a server needs to know of us. It comes from a file or the environment, never from a command
 * line, which every user can read. */
#pragma once

#include "base/error.h"

#define OTLP_VARIABLE_PREFIX "OTEL_EXPORTER_OTLP_"

/* Each string is NULL or one line of text. */
struct auth {
    char *user;
    char *password;
    char *token;
    char *tenant;
    char *ca_file;
    char **variables; /* array of "NAME=VALUE": the file's lines that have OTLP_VARIABLE_PREFIX */
    /* A kind of server may set these. */
    char *certificate_file, *key_file;
    char **headers; /* array of "Name: value", or "Name;" for an empty one; all are secret */
};

/* Reads the environment and then `path`, whose values win. NULL stands for $PYBPF_CREDENTIALS, if
 * that is set. Call auth_deinit even after a failure. */
bool auth_init(struct auth *auth, const char *path, struct error *err);
void auth_deinit(struct auth *auth);
/* NULL when the file does not set it. */
const char *auth_file_variable(const struct auth *auth, const char *name);
/* From the file, or else the environment. NULL when it is empty or unset. */
const char *auth_variable(const struct auth *auth, const char *name);
/* Cuts the blanks off the end of `text`, and gives what follows those at its start. */
char *auth_trim(char *text);
/* Fails for a value that would end its line, in a request or in curl's settings. */
bool auth_check_value(const char *name, const char *value, struct error *err);
/* Overwrites any secret that `text` quotes. */
void auth_redact(const struct auth *auth, char *text);
/* Takes the secret ones out of the environment. OpenTelemetry's stay: every exporter shares them.
 */
void auth_unset(void);
