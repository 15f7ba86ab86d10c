/*
 * A transport plugin with one port, which receives whatever it sends.
 *
 *   rsm ports --plugin build/transport.so --transport loopback
 *
 * It shows the calls and their threads. No node stands behind it, and it lets every class through,
 * so it fails `rsm plugins check`. wrapper.c is a transport that passes.
 */
#include <pthread.h>
#include <rsm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LID = 1, ADAPTER = 1, ACTIVE = 4, LINK_UP = 5, MOST_QUEUED = 1024 };

struct message {
    struct message *next;
    RsmAddress address;
    size_t len;
    uint8_t bytes[];
};

/* One thread receives while others send. */
struct port {
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    struct message *first, **end;
    unsigned queued;
};

static const RsmPortAttributes the_port = {
    .size = sizeof the_port,
    .adapter = "loop0",
    .number = 1,
    .node_guid = 0x0200000000000100,
    .port_guid = 0x0200000000000101,
    .node_type = ADAPTER,
    .link_layer = RSM_LINK_INFINIBAND,
    .state = ACTIVE,
    .physical_state = LINK_UP,
    .lid = LID,
};

static RsmStatus fail(RsmError *error, RsmStatus status, const char *why)
{
    snprintf(error->message, sizeof error->message, "%s", why);
    return status;
}

/* An older host's struct is shorter than ours, and its `size` says by how much. */
static void fill(void *output, const void *value, size_t size)
{
    size_t room = *(size_t *)output;
    memcpy(output, value, room < size ? room : size);
    *(size_t *)output = room;
}

static RsmStatus list_ports(void *state, const RsmPortSink *sink, RsmError *error)
{
    (void)state, (void)error;
    sink->found(sink->context, &the_port);
    return RSM_OK;
}

static RsmStatus open_port(void *state, const RsmPortAttributes *chosen, void **handle,
                           RsmError *error)
{
    struct port *port = calloc(1, sizeof *port);
    pthread_condattr_t steady;
    (void)state, (void)chosen;
    if (!port)
        return fail(error, RSM_ERROR_OTHER, "no memory for a port");
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&port->arrived, &steady);
    pthread_condattr_destroy(&steady);
    pthread_mutex_init(&port->lock, NULL);
    port->end = &port->first;
    *handle = port;
    return RSM_OK;
}

static void drop_first(struct port *port)
{
    struct message *message = port->first;
    if (!(port->first = message->next))
        port->end = &port->first;
    port->queued--;
    free(message);
}

static void close_port(void *handle)
{
    struct port *port = handle;
    while (port->first)
        drop_first(port);
    pthread_cond_destroy(&port->arrived);
    pthread_mutex_destroy(&port->lock);
    free(port);
}

static RsmStatus describe(void *handle, RsmPortAttributes *attributes, RsmError *error)
{
    (void)handle, (void)error;
    fill(attributes, &the_port, sizeof the_port);
    return RSM_OK;
}

/* Nobody else shares the port, so every class is ours already. */
static RsmStatus bind_class(void *handle, const RsmBinding *binding, RsmError *error)
{
    (void)handle, (void)binding, (void)error;
    return RSM_OK;
}

static RsmStatus send_mad(void *handle, const RsmAddress *to, const uint8_t *mad, size_t len,
                          uint64_t reply_within_us, RsmError *error)
{
    struct port *port = handle;
    struct message *message = NULL;
    (void)reply_within_us;

    pthread_mutex_lock(&port->lock);
    if (port->queued < MOST_QUEUED && (message = calloc(1, sizeof *message + len))) {
        message->address = *to;
        message->address.lid = LID;
        message->len = len;
        memcpy(message->bytes, mad, len);
        *port->end = message;
        port->end = &message->next;
        port->queued++;
        pthread_cond_signal(&port->arrived);
    }
    pthread_mutex_unlock(&port->lock);
    return message ? RSM_OK : fail(error, RSM_ERROR_BUSY, "the port's queue is full");
}

static RsmStatus receive_mad(void *handle, uint8_t *buffer, size_t capacity, uint64_t wait_us,
                             RsmReceived *received, RsmError *error)
{
    struct port *port = handle;
    RsmReceived found = {.size = sizeof found, .kind = RSM_RECEIVED_NOTHING};
    struct timespec until;
    (void)error;

    clock_gettime(CLOCK_MONOTONIC, &until);
    long nanoseconds = until.tv_nsec + (long)(wait_us % 1000000) * 1000;
    until.tv_sec += (time_t)(wait_us / 1000000) + nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;

    pthread_mutex_lock(&port->lock);
    while (!port->first && pthread_cond_timedwait(&port->arrived, &port->lock, &until) == 0)
        ;
    if (port->first) {
        found.address = port->first->address;
        found.len = port->first->len;
        found.kind = found.len > capacity ? RSM_RECEIVED_TOO_LARGE : RSM_RECEIVED_MAD;
    }
    if (found.kind == RSM_RECEIVED_MAD) {
        memcpy(buffer, port->first->bytes, found.len);
        drop_first(port);
    }
    pthread_mutex_unlock(&port->lock);
    fill(received, &found, sizeof found);
    return RSM_OK;
}

static const RsmPortCalls port_calls = {
    .size = sizeof port_calls,
    .attributes = describe,
    .bind = bind_class,
    .send = send_mad,
    .receive = receive_mad,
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
    .name = "loopback",
    .description = "One port that receives whatever it sends",
    .transport = &transport,
};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    (void)host;
    return index == 0 ? &plugin : NULL;
}
