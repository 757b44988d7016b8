/* Each rule marks bytes and none skips any, so one that errs cannot blind another. */
#include "base/secrets.h"

#include <ctype.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"

#define SPACES " \t\r\n"
#define QUOTES "'\""

struct line {
    const char *start, *end;
    bool is_cut;
    bool *hidden; /* by byte */
};

struct argument {
    const char *start, *end;
    bool is_script; /* follows -c, and so has words of its own */
};

static void hide(const struct line *line, const char *from, const char *to)
{
    memset(line->hidden + (from - line->start), true, to - from);
}

static bool is_among(char character, const char *set)
{
    return character && strchr(set, character);
}

/* Endings, for names like PGPASSWORD. "tokens" and "tokenizer" are no secrets. */
static bool is_secret_word(const char *word, size_t length)
{
    static const char *const endings[] = {
        "password",      "passwords", "passwd",    "passphrase", "pass",        "pwd",   "secret",
        "secrets",       "token",     "key",       "credential", "credentials", "creds", "auth",
        "authorization", "cookie",    "signature", "keys",       "passcode",
    };
    static const char *const whole[] = {"pw", "sig", "jwt", "bearer"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && !strncasecmp(word + length - size, endings[i], size))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(whole); i++)
        if (text_is_word(word, length, whole[i]))
            return true;
    return false;
}

static bool is_letter(char character)
{
    return isascii(character) && isalpha(character);
}

/* Words end at anything but a letter, and before a capital, as in secretValue. */
static bool is_secret_name(const char *name, const char *end)
{
    static const char *const owners[] = {"api", "access", "auth", "refresh"};
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        if (memmem(name, end - name, owners[i], strlen(owners[i])) &&
            memmem(name, end - name, "tokens", strlen("tokens")))
            return true;
    for (const char *word = name, *at = name; at < end; at++) {
        if (!is_letter(*at))
            word = at + 1;
        else if ((!is_letter(at[1]) || (islower(*at) && isupper(at[1]))) &&
                 is_secret_word(word, at + 1 - word))
            return true;
    }
    return false;
}

static const char *end_of_name(const char *at)
{
    while (is_letter(*at) || is_among(*at, "0123456789_-."))
        at++;
    return at;
}

/* The closing quote, or NULL. */
static const char *end_of_quotation(const char *quote)
{
    for (const char *at = quote + 1; *at; at++) {
        if (*at == *quote)
            return at;
        at += *at == '\\' && at[1];
    }
    return NULL;
}

/* As a shell would take it. A quote that is never closed may be an outer one's end, or be cut. */
static const char *end_of_word(const char *word, const char *stops)
{
    const char *at = word;
    for (; *at && !is_among(*at, stops); at++) {
        if (is_among(*at, QUOTES)) {
            const char *close = end_of_quotation(at);
            if (!close)
                return at + strlen(at);
            at = close;
        } else if (*at == '\\' && at[1] && !(at == word && is_among(at[1], QUOTES))) {
            at++;
        }
    }
    return at;
}

/* `--password VALUE`, in two arguments or in one. */
static void hide_next_word(const struct line *line, const char *gap)
{
    const char *value = *gap ? gap + strspn(gap, SPACES "\\") : MIN(gap + 1, line->end);
    if (!text_starts_with(value, "--"))
        hide(line, value, *gap ? end_of_word(value, SPACES) : value + strlen(value));
}

/* `NAME=VALUE`, as an argument, in a script or a DSN, or in a URL's query. */
static void hide_assigned(const struct line *line, const struct argument *argument,
                          const char *name, const char *equals)
{
    const char *value = equals + 1;
    if (name == argument->start && !argument->is_script) {
        hide(line, value, argument->end);
        return;
    }
    value += equals[-1] == ' ' ? strspn(value, " ") : 0;
    bool in_query = name > argument->start && is_among(name[-1], "?&");
    hide(line, value, end_of_word(value, in_query ? SPACES "&" : SPACES));
}

/* `"NAME": "VALUE"`, or the header `NAME: VALUE`, whose value may have several words. */
static void hide_after_colon(const struct line *line, const char *colon)
{
    const char *value = colon + 1 + strspn(colon + 1, " ");
    hide(line, value,
         is_among(*value, QUOTES "\\") ? end_of_word(value, SPACES ",}")
                                       : value + strcspn(value, QUOTES "\n"));
}

/* As in auth:app, and unlike the header in X-Api-Key:VALUE. */
static bool is_module_name(const char *name, const char *end)
{
    return !isupper(*name) && !memchr(name, '-', end - name);
}

/* `--user NAME:PASSWORD`. */
static void hide_login(const struct line *line, const char *gap)
{
    const char *login = MIN(gap + 1, line->end);
    const char *end = end_of_word(login, SPACES), *colon = memchr(login, ':', end - login);
    if (colon)
        hide(line, colon + 1, end);
}

static void hide_value_of(const struct line *line, const struct argument *argument,
                          const char *name, const char *end)
{
    const char *bare = end + strspn(end, QUOTES "\\]");
    const char *sign = bare + strspn(bare, " ");
    if (*sign == '=')
        hide_assigned(line, argument, name, sign);
    else if (*sign == ':' && (bare > end || sign[1] == ' ' || !is_module_name(name, end)))
        hide_after_colon(line, sign);
    else if (*name == '-' && (!*bare || is_among(*bare, SPACES)))
        hide_next_word(line, bare);
}

static void hide_named_values(const struct line *line, const struct argument *argument)
{
    for (const char *at = argument->start; at < argument->end;) {
        const char *end = end_of_name(at);
        if (is_secret_name(at, end))
            hide_value_of(line, argument, at, end);
        else if (end == at + strlen("--user") && text_starts_with(at, "--user"))
            hide_login(line, end);
        at = MAX(end, at + 1);
    }
}

/* "host:80/", as opposed to the start of "user:pass/word@host". */
static bool is_port(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits && text[digits] == '/';
}

/* Passwords are often not escaped, so one ends at the last '@'. On the web, a user who has no
 * password is a token. `user` follows "://". */
static void hide_url_password(const struct line *line, const char *user, bool is_web)
{
    const char *end = user + strcspn(user, SPACES);
    const char *stop = MIN(end, user + strcspn(user, ":/"));
    bool is_cut = line->is_cut && end == line->end;
    if (*stop == ':' && *user != '[' && !is_port(stop + 1)) {
        const char *at_sign = is_cut ? end : memrchr(stop, '@', end - stop);
        if (at_sign) {
            hide(line, stop + 1, at_sign);
            return;
        }
    }
    const char *at_sign = memrchr(user, '@', stop - user);
    if (is_web && (at_sign || (is_cut && stop == end)))
        hide(line, user, at_sign ?: end);
}

static void hide_url_passwords(const struct line *line, const struct argument *argument)
{
    for (const char *at = argument->start; (at = strstr(at, "://")); at++) {
        const char *scheme = at;
        while (scheme > argument->start && is_letter(scheme[-1]))
            scheme--;
        hide_url_password(line, at + strlen("://"), !strncasecmp(scheme, "http", strlen("http")));
    }
}

/* -c, also among other letters as in `bash -lc`. */
static bool introduces_script(const struct argument *argument)
{
    return argument->start[0] == '-' && argument->start[1] != '-' && argument->end[-1] == 'c';
}

static char *spell(const struct line *line)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    for (size_t i = 0; line->start + i < line->end; i++) {
        if (!line->hidden[i])
            fputc(line->start[i] ?: ' ', out);
        else if (!i || !line->hidden[i - 1])
            fputs(SECRET_MARK, out);
    }
    return text_buffer_close(&buffer);
}

char *secrets_mask(const char *arguments, size_t size, bool is_cut)
{
    AUTO_FREE bool *hidden = xcalloc(size + 1, sizeof(*hidden));
    struct line line = {arguments, arguments + size, is_cut, hidden};
    for (struct argument each = {.start = arguments}; each.start < line.end;) {
        each.end = each.start + strlen(each.start);
        hide_url_passwords(&line, &each);
        hide_named_values(&line, &each);
        each = (struct argument){.start = each.end + 1, .is_script = introduces_script(&each)};
    }
    return spell(&line);
}
