/* Labels, as OpenTelemetry's semantic conventions name them. */
#pragma once

#include "profile/labels.h"

/* As in struct split_rules. */
const char *otlp_service_of(const struct label_set *labels);
struct text_label *otlp_choose_labels(const struct label_set *labels);

/* Whether the attribute describes a resource, rather than one sample. */
bool otlp_is_of_resource(const char *key);
/* Whether the conventions give it that type. */
bool otlp_is_integer(const char *key);
