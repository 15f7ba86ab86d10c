/*
 * Runs the receiver of receiver.c in an engine, and sends it a request through the port.
 *
 *   greet loopback build/transport.so build/receiver.so greeter.greeting=hello
 */
#include "example.h"

enum { VENDOR_CLASS = 0x09, GREETING = 0x10 };

static void completed(void *user, const RsmCompletion *done)
{
    int *failed = user;
    *failed = done->status != RSM_OK || rsm_mad_status(done->reply) != RSM_MAD_STATUS_SUCCESS;
    printf("%.64s\n", *failed ? "no greeting" : (const char *)done->reply + RSM_MAD_HEADER_SIZE);
}

int main(int argc, char **argv)
{
    RsmContext *context = context_from(argc, argv);
    RsmPortAttributes local = {.size = sizeof local};
    RsmWrapper wrapper = {.size = sizeof wrapper};
    RsmPort *port;
    RsmEngine *engine;
    int failed = 1;

    CHECK(rsm_port_open(context, "", &port));
    CHECK(rsm_port_attributes(port, &local));
    CHECK(rsm_engine_new(port, &engine));
    CHECK(rsm_engine_add_receiver(engine, context, "greeter"));

    const RsmSend how = {.size = sizeof how, .lid = local.lid, .retries = 9};
    CHECK(rsm_engine_take(engine, RSM_MAD_SIZE, &wrapper));
    rsm_mad_request(wrapper.mad, VENDOR_CLASS, 1, RSM_METHOD_GET, GREETING, 0);
    CHECK(rsm_engine_send(engine, &how, &wrapper, completed, &failed));
    CHECK(rsm_engine_poll(engine, -1));

    rsm_engine_free(engine);
    rsm_port_close(port);
    rsm_context_free(context);
    return failed;
}
