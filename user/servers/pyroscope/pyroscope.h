/* Pyroscope's push.v1 API. */
#pragma once

#include "servers/push.h"

/* As in struct server_kind. */
bool pyroscope_push(struct push *push, struct error *err);
