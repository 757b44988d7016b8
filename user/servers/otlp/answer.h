/* What a receiver's answer means. */
#pragma once

#include "servers/http.h"
#include "servers/parts.h"

#define OTLP_CONTENT_TYPE "application/x-protobuf"

/* For status 200. With PART_TAKEN, the cause in `err` is the server's warning, or "". */
enum part_outcome otlp_judge_success(const struct server *server,
                                     const struct http_response *response, struct error *err);
/* `err` is as http_post left it. */
enum part_outcome otlp_judge_failure(const struct server *server,
                                     const struct http_response *response, struct error *err);
