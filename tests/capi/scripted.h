/* A transport that does what a test tells it, and shows what it was given. For one thread. */
#ifndef SCRIPTED_H
#define SCRIPTED_H

#include <unistd.h>

#include "check.h"

static struct {
    uint16_t pkeys[4], sm_lid;
    RsmBinding bound;
    RsmAddress sent_to;
    uint64_t reply_within_us;
    /* Of the sends, the one that is answered and the one that is refused, from 1. */
    int sends, answers, refuses;
    int has_reply, is_gone;
    /* The length of a message that waits before any reply. */
    size_t oversized;
    uint8_t reply[256];
} script;

/* An Ethernet port, one with no link, and then a good one on a second adapter. */
static RsmPortAttributes scripted_port(unsigned n)
{
    RsmPortAttributes port = {.size = sizeof port, .port_guid = 0x101 + n, .number = n == 1 ? 2 : 1,
                              .adapter_index = n / 2, .state = n == 1 ? 1 : 4, .node_type = 1,
                              .link_layer = n == 0 ? RSM_LINK_ETHERNET : RSM_LINK_INFINIBAND,
                              .lid = 7, .lmc = 2, .sm_lid = script.sm_lid, .sm_sl = 3};
    snprintf(port.adapter, sizeof port.adapter, "hca%u", n / 2);
    snprintf(port.issm_path, sizeof port.issm_path, "issm%u", n);
    return port;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
static RsmStatus scripted_ports(void *state, const RsmPortSink *sink, RsmError *error)
{
    for (unsigned n = 0; n < 3; n++) {
        RsmPortAttributes port = scripted_port(n);
        sink->found(sink->context, &port);
    }
    return RSM_OK;
}

static RsmStatus scripted_open(void *state, const RsmPortAttributes *port, void **handle, RsmError *error)
{
    *handle = (void *)(uintptr_t)(port->port_guid - 0x101);
    return RSM_OK;
}

static RsmStatus scripted_attributes(void *handle, RsmPortAttributes *port, RsmError *error)
{
    *port = scripted_port((unsigned)(uintptr_t)handle);
    return RSM_OK;
}

static RsmStatus scripted_pkeys(void *handle, uint16_t *pkeys, size_t capacity, size_t *count, RsmError *error)
{
    memcpy(pkeys, script.pkeys, sizeof script.pkeys);
    *count = 4;
    return RSM_OK;
}

static RsmStatus scripted_bind(void *handle, const RsmBinding *binding, RsmError *error)
{
    script.bound = *binding;
    return RSM_OK;
}

static RsmStatus scripted_send(void *handle, const RsmAddress *to, const uint8_t *mad, size_t len,
                               uint64_t reply_within_us, RsmError *error)
{
    script.sent_to = *to;
    script.reply_within_us = reply_within_us;
    if (++script.sends == script.refuses)
        return strcpy(error->message, "as scripted"), RSM_ERROR_INVALID;
    if (script.sends == script.answers) {
        memcpy(script.reply, mad, 256);
        script.reply[3] = GET_RESPONSE;
        put(script.reply + 8, 4, 0xa9e47);
        script.has_reply = 1;
    }
    return script.is_gone ? RSM_ERROR_CLOSED : RSM_OK;
}

static RsmStatus scripted_receive(void *handle, uint8_t *buffer, size_t capacity, uint64_t wait_us,
                                  RsmReceived *received, RsmError *error)
{
    if (script.oversized) {
        received->len = script.oversized;
        received->kind = capacity < script.oversized ? RSM_RECEIVED_TOO_LARGE : RSM_RECEIVED_MAD;
        script.oversized = capacity < script.oversized ? script.oversized : 0;
    } else if (script.has_reply) {
        memcpy(buffer, script.reply, received->len = 256);
        received->kind = RSM_RECEIVED_MAD;
        script.has_reply = 0;
    } else {
        usleep((useconds_t)wait_us);
    }
    return script.is_gone ? RSM_ERROR_CLOSED : RSM_OK;
}
#pragma GCC diagnostic pop

static inline RsmContext *scripted(void)
{
    static const char *const layout[] = RSM_LAYOUT;
    static const RsmPortCalls calls = {.size = sizeof calls, .attributes = scripted_attributes,
                                       .pkeys = scripted_pkeys, .bind = scripted_bind,
                                       .send = scripted_send, .receive = scripted_receive};
    static const RsmTransport transport = {.size = sizeof transport, .ports = scripted_ports,
                                           .open = scripted_open, .port_calls = &calls};
    static const RsmPlugin plugin = {.size = sizeof plugin, .layout = layout, .name = "scripted",
                                     .transport = &transport};
    RsmContext *context;
    memset(&script, 0, sizeof script);
    OK(rsm_context_new(&context));
    OK(rsm_context_add(context, &plugin));
    OK(rsm_context_use_transport(context, "scripted"));
    return context;
}

/* Opens the first usable port, and frees the context. */
static inline RsmPort *first_port(RsmContext *context)
{
    RsmPort *port;
    OK(rsm_port_open(context, "", &port));
    rsm_context_free(context);
    return port;
}

#endif
