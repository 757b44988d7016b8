/* The incidents in the header of the viewer's data. assets/viewer/decode.js has their types. */
#pragma once

#include "base/json.h"
#include "profile/profile.h"

void viewer_put_incidents(struct json *json, const struct profile *profile);
