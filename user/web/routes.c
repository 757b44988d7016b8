/* Answers the viewer's three requests. */
#include "web/routes.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "base/text_buffer.h"

/* Replies that are still on their way keep the bytes alive. */
void site_deinit(struct site *site)
{
    if (site->encoded)
        evbuffer_free(TAKE(site->encoded));
}

void site_publish(struct site *site, struct viewer_data data)
{
    site_deinit(site);
    site->sources = TAKE(data.sources);
    site->data = data;
    site->version++;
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
static int send_profile(struct site *site, const struct web_exchange *exchange)
{
    AUTO_FREE char *version = xasprintf("%" PRIu64, site->version);
    if (!site->version || text_equal(evhttp_find_header(exchange->query, "have") ?: "", version))
        return HTTP_NOCONTENT;
    if (!site->encoded) {
        AUTO_ARRAY uint8_t *bytes = viewer_encode(&site->data);
        site->encoded = evbuffer_new();
        if (!site->encoded || evbuffer_add(site->encoded, bytes, array_length(bytes)) != 0)
            abort(); /* out of memory */
    }
    evbuffer_add_buffer_reference(exchange->reply, site->encoded);
    evhttp_add_header(exchange->reply_headers, "Content-Type", "application/octet-stream");
    evhttp_add_header(exchange->reply_headers, "Profile-Version", version);
    return HTTP_OK;
}

/* The request only chooses among texts that were read before; it never causes a file to be opened.
 */
static int send_source(const struct site *site, const struct web_exchange *exchange)
{
    const char *path = evhttp_find_header(exchange->query, "file") ?: "";
    array_each(source, site->sources) {
        if (text_equal(source->path, path)) {
            evbuffer_add(exchange->reply, source->text, strlen(source->text));
            return HTTP_OK;
        }
    }
    return HTTP_NOCONTENT;
}

int site_answer(struct site *site, const struct web_exchange *exchange)
{
    if (text_equal(exchange->name, ""))
        return send_page(exchange);
    if (text_equal(exchange->name, "profile"))
        return send_profile(site, exchange);
    if (text_equal(exchange->name, "source"))
        return send_source(site, exchange);
    return HTTP_NOTFOUND;
}
