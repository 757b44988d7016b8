#include "formats/dump_wait_json.h"

#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/signals.h"

static void begin_peer(struct json *json, const struct dump_peer *peer)
{
    json_begin_object(json, NULL);
    json_put_uint(json, "pid", peer->pid);
    json_put_string(json, "name", peer->name);
}

static void put_peers(struct json *json, const char *key, const char *count_key,
                      const struct dump_peers *peers)
{
    json_begin_array(json, key);
    array_each(peer, peers->named) {
        begin_peer(json, peer);
        json_end(json);
    }
    json_end(json);
    json_put_uint(json, count_key, peers->count);
}

static void put_descriptor(struct json *json, const struct dump_descriptor *descriptor)
{
    static const char *const reaches[] = {
        [SEARCHED_PART] = "part", [SEARCHED_NAMESPACE] = "namespace", [SEARCHED_HOST] = "host"};
    json_begin_object(json, NULL);
    json_put_uint(json, "fd", descriptor->fd);
    json_put_string(json, "object", descriptor->object);
    if (descriptor->other_end || descriptor->peers.count)
        put_peers(json, "peers", "peer_count", &descriptor->peers);
    if (descriptor->other_end)
        json_put_string(json, "searched", reaches[descriptor->reach]);
    json_end(json);
}

void json_put_awaited(struct json *json, const struct dump_wait *wait)
{
    if (wait->length)
        fprintf(json_value(json, "seconds"), "%.6f", (double)wait->length / SECOND);
    else
        json_put_null(json, "seconds");
    if (wait->descriptor_count) {
        json_begin_array(json, "descriptors");
        array_each(descriptor, wait->descriptors)
            put_descriptor(json, descriptor);
        json_end(json);
        json_put_uint_or_null(json, "descriptor_count", !wait->has_more_descriptors,
                              wait->descriptor_count);
    }
    if (wait->children.count)
        put_peers(json, "children", "child_count", &wait->children);
}

void json_put_stop(struct json *json, const struct dump_thread *thread)
{
    static const char *const causes[] = {[STOPPED_BY_SIGNAL] = "signal",
                                         [STOPPED_BY_TRACER] = "tracer",
                                         [STOPPED_BY_FREEZER] = "freezer"};
    json_put_bool(json, "stopped", thread->is_stopped);
    json_put_string(json, "stopped_by", causes[thread->stop.cause]);
}

static void put_dead_child(struct json *json, const struct dump_dead_child *child)
{
    bool is_known = child->status >= 0, is_killed = is_known && WIFSIGNALED(child->status);
    begin_peer(json, &child->peer);
    json_put_uint_or_null(json, "exit_status", is_known && !is_killed, WEXITSTATUS(child->status));
    json_put_string(json, "signal", is_killed ? signal_name(WTERMSIG(child->status)).text : NULL);
    json_end(json);
}

/* They go with the oldest thread. */
void json_put_dead_children(struct json *json, struct dump_member member)
{
    json_begin_array(json, "dead_children");
    if (member.thread == &array_last(member.process->threads)) {
        array_each(child, member.process->dead_children)
            put_dead_child(json, child);
    }
    json_end(json);
}
