#include "profile/labels.h"
#include "base/array.h"
#include "profile/copier.h"
#include "support/test.h"
#include "support/windows.h"

static labels_id one_label(struct profile *profile, const char *key, const char *value)
{
    struct label label = {profile_intern_string(profile, key),
                          profile_intern_string(profile, value)};
    return profile_intern_labels(profile, &label, 1);
}

/* Each label after the initial of its class, and a number after '#'. */
static const char *listed(const struct profile *profile, const struct sample *sample)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, profile, sample);
    const char *text = "";
    array_each(label, labels.items)
        text = textf("%s%c:%s%c%s ", text, "ptr"[label->class], label -> key,
                     label -> number ? '#' : '=', label->value);
    return text;
}

Test(labels, one_thread_serves_several_requests)
{
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    struct origin origin = {7, 8, UINT64_MAX, profile_intern_string(profile, "worker"),
                            .labels = one_label(profile, "endpoint", "default")};
    for (const char *const *route = ARGS("/a", "/b", "/a", ""); *route; route++) {
        origin.request = one_label(profile, "endpoint", *route);
        profile_add(profile, &(struct sample){.count = 1,
                                              .state = THREAD_WAITING,
                                              .origin = profile_intern_origin(profile, &origin)});
    }
    AUTO(profile_destroyp) struct profile *copy = copy_without_command_lines(profile);
    size_t count;
    const struct sample *totals = profile_totals(copy, &count);
    cr_assert(count == 3 && totals[0].count == 2);
#define IDS                                                                                        \
    "p:pid#7 t:tid#8 t:thread_ident#18446744073709551615 t:thread_name=worker "                    \
    "t:thread_state=waiting "
    assert_text(listed(copy, &totals[0]), "r:endpoint=/a " IDS);
    assert_text(listed(copy, &totals[1]), "r:endpoint=/b " IDS);
    assert_text(listed(copy, &totals[2]), "p:endpoint=default " IDS);
}

Test(labels, what_no_field_can_hold_comes_back_as_it_was)
{
    static const char *const cases[][3] = {
        {"pid", "12", "p:pid#12 "},
        {"pid", "012", "p:pid=012 "},
        {"pid", "0x12", "p:pid=0x12 "},
        {"tid", "4294967296", "t:tid=4294967296 "},
        {"thread_ident", "4294967296", "t:thread_ident#4294967296 "},
        {"thread_state", "dozing", "t:thread_state=dozing "},
        {"port", "80", "p:port=80 "},
        {"host", "", ""},
    };
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct label label = {profile_intern_string(profile, cases[i][0]),
                              profile_intern_string(profile, cases[i][1])};
        struct sample sample = {0};
        sample_set_labels(&sample, profile, &label, 1);
        assert_text(listed(profile, &sample), cases[i][2]);
    }
}
