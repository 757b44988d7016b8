/* The module that a server's arguments name as its app. The others may be secrets, so a word counts
 * only if it can be nothing else, whichever options that release of the server has. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define APP_MOST 128

struct app_server {
    const char *name;     /* of its script and its package */
    const char *alias;    /* another module that runs it, or NULL */
    const char *option;   /* that names the app; NULL if the one operand does */
    char letter;          /* the short form of `option` */
    const char *flags;    /* options that take no value, each between spaces */
    const char *valued;   /* the letters of short options that take one */
    const char *confused; /* as `flags`: long options whose value may look like an app */
    const char *override; /* an option with which it serves something else */
    const char *variable; /* of the environment, used when no argument names the app */
    const char *module, *name_in_module; /* likewise, a setting in its configuration file */
};

/* Else the program embeds Python or has rewritten its arguments, which then mean nothing. */
bool arguments_are_pythons(const char *arguments);
/* Where the script's path or the module is in Python's `arguments`, before its own; or NULL. They
 * are as in /proc/PID/cmdline, with a NUL after their `size` bytes. */
const char *program_in_arguments(const char *arguments, size_t size);

/* `program` is a script's path or a module. NULL unless it is a server that we know. */
const struct app_server *app_server_find(const char *program);

enum app_claim {
    APP_UNSAID,
    APP_UNSURE,
    APP_NAMED,
};

/* `words` follow the program. Sets `app` only for APP_NAMED. */
enum app_claim app_from_arguments(const struct app_server *server, const char *const *words,
                                  size_t count, char app[APP_MOST + 1]);
/* From MODULE, MODULE:NAME or MODULE:FACTORY(ARGUMENTS). False, with `app` unchanged, for others.
 */
bool app_from_reference(const char *reference, char app[APP_MOST + 1]);
