/*
 * A transport plugin that wraps a built-in one, and logs each message that is sent.
 *
 *   rsm --plugin build/wrapper.so --transport traced
 *
 * The option `inner` names another transport than umad. That one reads the other options.
 */
#include <rsm.h>
#include <stdio.h>
#include <string.h>

static const RsmHost *host;
/* This is set by the first `create`, so all instances must wrap the same transport. The inner
 * one's state and ports serve as ours. */
static const RsmPlugin *inner;

#define CALLS (inner->transport->port_calls)

static RsmStatus create(const RsmOptions *options, void **state, RsmError *error)
{
    const char *given = options->get(options->context, "inner"), *name = given ? given : "umad";
    size_t count = options->size >= sizeof *options ? options->transport_count : 0;

    for (size_t n = 0; n < count && !inner; n++)
        if (strcmp(options->transports[n]->name, name) == 0)
            inner = options->transports[n];
    if (inner && strcmp(inner->name, name) == 0)
        return inner->create(options, state, error);
    snprintf(error->message, sizeof error->message, "cannot wrap a transport named %s", name);
    return RSM_ERROR_NOT_FOUND;
}

static RsmStatus send_mad(void *port, const RsmAddress *to, const uint8_t *mad, size_t len,
                          uint64_t reply_within_us, RsmError *error)
{
    char text[64];
    snprintf(text, sizeof text, "%zu bytes to LID %u", len, to->lid);
    host->log(RSM_LOG_INFO, "traced", text);
    return CALLS->send(port, to, mad, len, reply_within_us, error);
}

/* Everything else passes through. */

static void destroy(void *state)
{
    inner->destroy(state);
}

static RsmStatus list_ports(void *state, const RsmPortSink *sink, RsmError *error)
{
    return inner->transport->ports(state, sink, error);
}

static RsmStatus open_port(void *state, const RsmPortAttributes *which, void **port, RsmError *error)
{
    return inner->transport->open(state, which, port, error);
}

static void close_port(void *port)
{
    inner->transport->close(port);
}

#define PASS(name, arguments, ...)                                         \
    static RsmStatus pass_##name(void *port, __VA_ARGS__, RsmError *error) \
    {                                                                      \
        return CALLS->name arguments;                                      \
    }

PASS(attributes, (port, output, error), RsmPortAttributes *output)
PASS(pkeys, (port, keys, room, count, error), uint16_t *keys, size_t room, size_t *count)
PASS(bind, (port, binding, error), const RsmBinding *binding)
PASS(bind_beside, (port, binding, error), const RsmBinding *binding)
PASS(unbind, (port, mgmt_class, version, error), uint8_t mgmt_class, uint8_t version)
PASS(set_is_sm, (port, on, error), uint8_t on)
PASS(receive, (port, buffer, room, wait_us, received, error), uint8_t *buffer, size_t room,
     uint64_t wait_us, RsmReceived *received)

static RsmStatus pass_wake(void *port, RsmError *error)
{
    return CALLS->wake(port, error);
}

static const RsmPortCalls port_calls = {
    .size = sizeof port_calls,
    .attributes = pass_attributes,
    .pkeys = pass_pkeys,
    .bind = pass_bind,
    .bind_beside = pass_bind_beside,
    .unbind = pass_unbind,
    .set_is_sm = pass_set_is_sm,
    .send = send_mad,
    .receive = pass_receive,
    .wake = pass_wake,
};
static const RsmTransport transport = {
    .size = sizeof transport,
    .ports = list_ports,
    .open = open_port,
    .close = close_port,
    .port_calls = &port_calls,
};
static const char *const layout[] = RSM_LAYOUT;
static const RsmPlugin plugin = {
    .size = sizeof plugin,
    .layout = layout,
    .name = "traced",
    .description = "Logs what a built-in transport sends",
    .create = create,
    .destroy = destroy,
    .transport = &transport,
};

const RsmPlugin *rsm_plugin_v1(const RsmHost *given, uint32_t index)
{
    host = given;
    return index == 0 ? &plugin : NULL;
}
