/* Pyroscope's push.v1 API. */
#pragma once

#include "servers/http.h"
#include "servers/pyroscope/split.h"

enum pyroscope_outcome {
    PYROSCOPE_TAKEN,
    /* After these three, another part may fare better. */
    PYROSCOPE_INVALID,
    PYROSCOPE_LIMITED, /* by a rate, or a number of series */
    PYROSCOPE_BROKE,   /* on this part, or perhaps on any; or a proxy refused it */
    PYROSCOPE_UNREACHED,
};

/* Fills `err` unless the part is taken. `is_impatient` is as in struct http_request. */
enum pyroscope_outcome pyroscope_send(const struct server *server,
                                      const struct pyroscope_part *part, bool is_impatient,
                                      struct error *err);
