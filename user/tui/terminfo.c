/* Compiles what every terminal emulator understands into the format of term(5). ncurses accepts
 * such an entry, in hexadecimal, in place of a folder's name. */
#include "tui/terminfo.h"

#include <curses.h>
#include <stdint.h>
#include <term.h>

#include "base/text.h"
#include "base/text_buffer.h"
#include "base/util.h"

#define TERMINFO_MAGIC 0432
#define ABSENT (-1)

static const char *const capabilities[][2] = {
    {"clear", "\033[H\033[2J"},
    {"cup", "\033[%i%p1%d;%p2%dH"},
    {"cr", "\r"},
    {"el", "\033[K"},
    {"smcup", "\033[?1049h"},
    {"rmcup", "\033[?1049l"},
    {"civis", "\033[?25l"},
    {"cnorm", "\033[?25h"},
    {"smam", "\033[?7h"},
    {"rmam", "\033[?7l"},
    {"sgr0", "\033[m"},
    {"bold", "\033[1m"},
    {"dim", "\033[2m"},
    {"rev", "\033[7m"},
    {"setaf", "\033[3%p1%dm"},
    {"setab", "\033[4%p1%dm"},
    {"op", "\033[39;49m"},
    {"kbs", "\177"},
    {"kcuu1", "\033[A"},
    {"kcud1", "\033[B"},
    {"kcuf1", "\033[C"},
    {"kcub1", "\033[D"},
    {"kpp", "\033[5~"},
    {"knp", "\033[6~"},
    {"khome", "\033[H"},
    {"kend", "\033[F"},
    {"kcbt", "\033[Z"},
};

static const char *capability_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        if (text_equal(capabilities[i][0], name))
            return capabilities[i][1];
    return NULL;
}

static void put_short(int value, FILE *out)
{
    fprintf(out, "%02x%02x", value & UINT8_MAX, (value >> 8) & UINT8_MAX);
}

static void put_string(const char *text, FILE *out)
{
    do
        fprintf(out, "%02x", (uint8_t)*text);
    while (*text++);
}

static void put_flags_and_numbers(FILE *out)
{
    for (int i = 0; i < BOOLCOUNT; i++)
        fprintf(out, "%02x", text_equal(boolnames[i], "am") || text_equal(boolnames[i], "xenl"));
    if ((sizeof(FALLBACK_TERMINAL) + BOOLCOUNT) % 2)
        fputs("00", out);
    for (int i = 0; i < NUMCOUNT; i++)
        put_short(text_equal(numnames[i], "colors")  ? 8
                  : text_equal(numnames[i], "pairs") ? 64
                                                     : ABSENT,
                  out);
}

static void put_strings(FILE *out)
{
    size_t offset = 0;
    for (int i = 0; i < STRCOUNT; i++) {
        const char *value = capability_named(strnames[i]);
        put_short(value ? (int)offset : ABSENT, out);
        offset += value ? strlen(value) + 1 : 0;
    }
    for (int i = 0; i < STRCOUNT; i++)
        if (capability_named(strnames[i]))
            put_string(capability_named(strnames[i]), out);
}

char *terminfo_fallback(void)
{
    int strings_size = 0;
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        strings_size += (int)strlen(capabilities[i][1]) + 1;
    const int header[] = {TERMINFO_MAGIC, sizeof(FALLBACK_TERMINAL), BOOLCOUNT, NUMCOUNT, STRCOUNT,
                          strings_size};

    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fputs("hex:", out);
    for (size_t i = 0; i < COUNT_OF(header); i++)
        put_short(header[i], out);
    put_string(FALLBACK_TERMINAL, out);
    put_flags_and_numbers(out);
    put_strings(out);
    return text_buffer_close(&buffer);
}

bool terminfo_knows_terminal(void)
{
    int status;
    if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    del_curterm(cur_term);
    return true;
}
