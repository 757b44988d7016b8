#include "formats/input.h"

#include "base/array.h"

void input_deinit(struct input *input)
{
    profile_destroy(input->profile);
    array_free(input->provenance.recordings);
    array_free(input->lifetimes);
    *input = (struct input){0};
}

bool input_refuse(struct error *err)
{
    error_set(err, "it is damaged, or not a pprof or folded file");
    return error_remedy(err, "unpack it if it is an archive or is compressed other than by gzip, "
                             "or record with -f pprof or -f raw");
}

bool weight_accumulate(uint64_t *sum, uint64_t more, struct error *err)
{
    if (more > INT64_MAX - *sum)
        return error_set(err, "the samples add up to more than the limit of 292 years");
    *sum += more;
    return true;
}
