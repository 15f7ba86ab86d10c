/* A plugin of each kind that blocks or returns nonsense. */

#include "rsm.h"

#include <string.h>
#include <unistd.h>

static void hang(void)
{
    for (;;)
        pause();
}

/* The last byte of the modifier chooses the misdeed. */
static RsmStatus receive(void *state, const RsmRequest *request, const RsmReply *reply,
                         RsmError *error)
{
    (void)state;
    switch (request->mad[23]) {
    case 0:
        memset(reply->resize(reply->context, 256), 0xEE, 256);
        return RSM_OK;
    case 1:
        memset(error->message, '\x1b', sizeof error->message);
        memcpy(error->message, "no end", 6);
        return -12345;
    default:
        hang();
        return RSM_OK;
    }
}

static RsmStatus route_in_circles(void *state, const RsmFabric *fabric, uint8_t *tables,
                                  RsmError *error)
{
    (void)state, (void)error;
    memset(tables, 1, fabric->switch_count * fabric->table_len);
    return RSM_OK;
}

static RsmStatus route_never(void *state, const RsmFabric *fabric, uint8_t *tables, RsmError *error)
{
    (void)state, (void)fabric, (void)tables, (void)error;
    hang();
    return RSM_OK;
}

static RsmStatus on_event(void *state, const RsmEvent *event, RsmError *error)
{
    (void)state, (void)event, (void)error;
    hang();
    return RSM_OK;
}

static RsmStatus list_ports(void *state, const RsmPortSink *sink, RsmError *error)
{
    RsmPortAttributes port = {.size = sizeof port, .port_guid = 1, .number = 1};

    (void)state, (void)error;
    memset(port.adapter, 'a', sizeof port.adapter);
    sink->found(sink->context, NULL);
    sink->found(sink->context, &port);
    return RSM_OK;
}

static RsmStatus open_port(void *state, const RsmPortAttributes *attributes, void **port,
                           RsmError *error)
{
    (void)state, (void)attributes, (void)port, (void)error;
    return RSM_OK;
}

static RsmStatus read_attributes(void *port, RsmPortAttributes *attributes, RsmError *error)
{
    (void)port, (void)attributes, (void)error;
    return 77;
}

static RsmStatus bind_class(void *port, const RsmBinding *binding, RsmError *error)
{
    (void)port, (void)binding, (void)error;
    return RSM_OK;
}

static RsmStatus send_mad(void *port, const RsmAddress *to, const uint8_t *mad, size_t len,
                          uint64_t reply_within_us, RsmError *error)
{
    (void)port, (void)to, (void)mad, (void)len, (void)reply_within_us, (void)error;
    return RSM_OK;
}

static RsmStatus receive_too_much(void *port, uint8_t *buffer, size_t capacity, uint64_t wait_us,
                                  RsmReceived *received, RsmError *error)
{
    (void)port, (void)buffer, (void)wait_us, (void)error;
    received->kind = RSM_RECEIVED_MAD;
    received->len = capacity + 1;
    return RSM_OK;
}

static const char *const layout[] = RSM_LAYOUT;
static const RsmClaim claim = {
    .methods = {1 << 1}, .attribute = 0x12, .mgmt_class = 9, .class_version = 1};
static const RsmReceiver receiver = {
    .size = sizeof receiver, .claims = &claim, .claim_count = 1, .receive = receive};
static const RsmRouter circles = {.size = sizeof circles, .route = route_in_circles};
static const RsmRouter never = {.size = sizeof never, .route = route_never};
static const RsmListener listener = {.size = sizeof listener, .on_event = on_event};
static const RsmPortCalls calls = {.size = sizeof calls, .attributes = read_attributes,
                                   .bind = bind_class, .send = send_mad,
                                   .receive = receive_too_much};
static const RsmTransport transport = {
    .size = sizeof transport, .ports = list_ports, .open = open_port, .port_calls = &calls};

static const RsmPlugin plugins[] = {
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "rude", .receiver = &receiver},
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "circles", .router = &circles},
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "never", .router = &never},
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "deaf", .listener = &listener},
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "babbler", .transport = &transport},
};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    (void)host;
    return index < sizeof plugins / sizeof *plugins ? &plugins[index] : NULL;
}
