/* Answers the viewer's three requests. */
#include "web/routes.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "base/text_buffer.h"

/* Replies that are still on their way keep the bytes alive. */
void routes_deinit(struct routes *routes)
{
    if (routes->encoded)
        evbuffer_free(TAKE(routes->encoded));
}

void routes_publish(struct routes *routes, struct viewer_data data)
{
    routes_deinit(routes);
    routes->sources = TAKE(data.sources);
    routes->data = data;
    routes->version++;
}

static int send_page(const struct web_exchange *exchange)
{
    struct text_buffer buffer;
    viewer_write_page(NULL, text_buffer_open(&buffer));
    AUTO_FREE char *page = text_buffer_close(&buffer);
    evbuffer_add(exchange->reply, page, buffer.size);
    evhttp_add_header(exchange->reply_headers, "Content-Type", "text/html; charset=utf-8");
    return HTTP_OK;
}

/* Nothing, if the page already has this version. */
static int send_profile(struct routes *routes, const struct web_exchange *exchange)
{
    AUTO_FREE char *version = xasprintf("%" PRIu64, routes->version);
    if (!routes->version || text_equal(evhttp_find_header(exchange->query, "have") ?: "", version))
        return HTTP_NOCONTENT;
    if (!routes->encoded) {
        AUTO_ARRAY uint8_t *bytes = viewer_encode(&routes->data);
        routes->encoded = evbuffer_new();
        if (!routes->encoded || evbuffer_add(routes->encoded, bytes, array_length(bytes)) != 0)
            abort(); /* out of memory */
    }
    evbuffer_add_buffer_reference(exchange->reply, routes->encoded);
    evhttp_add_header(exchange->reply_headers, "Content-Type", "application/octet-stream");
    evhttp_add_header(exchange->reply_headers, "Profile-Version", version);
    return HTTP_OK;
}

/* The request only chooses among texts that were read before; it never causes a file to be opened.
 */
static int send_source(const struct routes *routes, const struct web_exchange *exchange)
{
    const char *path = evhttp_find_header(exchange->query, "file") ?: "";
    array_each(source, routes->sources) {
        if (text_equal(source->path, path)) {
            evbuffer_add(exchange->reply, source->text, strlen(source->text));
            return HTTP_OK;
        }
    }
    return HTTP_NOCONTENT;
}

int routes_answer(struct routes *routes, const struct web_exchange *exchange)
{
    if (text_equal(exchange->name, ""))
        return send_page(exchange);
    if (text_equal(exchange->name, "profile"))
        return send_profile(routes, exchange);
    if (text_equal(exchange->name, "source"))
        return send_source(routes, exchange);
    return HTTP_NOTFOUND;
}
