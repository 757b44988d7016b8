/* The keys for what dump_wait_text.h prints. */
#pragma once

#include "base/json.h"
#include "dump/dump.h"

/* Into the object `wait`. */
void json_put_awaited(struct json *json, const struct dump_wait *wait);
/* Into a thread's. */
void json_put_stop(struct json *json, const struct dump_thread *thread);
void json_put_dead_children(struct json *json, struct dump_member member);
