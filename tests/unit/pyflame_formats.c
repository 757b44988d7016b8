/* The exact text of pyflame's outputs. */
#include "base/text.h"
#include "formats/format.h"
#include "support/made_profile.h"
#include "support/test.h"

static const struct format_options with_idle = {.show_idle = true};

static struct profile *six_ticks(void)
{
    struct profile *profile = made_profile();
    profile_edit_info(profile)->duration = 60 * MILLISECOND;
    made_add(profile, made_stack(profile, "main:1 work:2"), 0, THREAD_HOLDING_GIL, 0, 1);
    made_add(profile, made_stack(profile, "main:1 work:2 [gc]"), 0, THREAD_HOLDING_GIL, 3, 2);
    return profile;
}

Test(pyflame_formats, folded_starts_with_the_idle_and_failed_ticks)
{
    struct profile *profile = six_ticks();
    profile_edit_info(profile)->losses.torn = 1;
    struct text_buffer buffer;
    struct error err;
    cr_assert(pyflame_folded.write(profile, &with_idle, text_buffer_open(&buffer), &err));
    cr_assert_str_eq(keep(text_buffer_close(&buffer)),
                     "(idle) 2\n(failed) 1\n/srv/app.py:main:1;/srv/app.py:work:2 3\n");
}

Test(pyflame_formats, the_chart_has_two_lines_for_every_tick)
{
    struct text_buffer buffer;
    struct error err;
    cr_assert(pyflame_chart.write(six_ticks(), &with_idle, text_buffer_open(&buffer), &err));
    cr_assert_str_eq(keep(text_buffer_close(&buffer)),
                     "1700000000000000\n/srv/app.py:main:1;/srv/app.py:work:2;\n"
                     "1700000000010000\n(idle)\n1700000000020000\n(idle)\n"
                     "1700000000030000\n/srv/app.py:main:1;/srv/app.py:work:2;\n"
                     "1700000000040000\n/srv/app.py:main:1;/srv/app.py:work:2;\n"
                     "1700000000050000\n(idle)\n");
}
