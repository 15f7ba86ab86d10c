/* A caller's own event loop, and waits that another thread ends. */
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "check.h"

enum { PATIENCE_MS = 60000 };

static const RsmSend patient = {.size = sizeof patient, .timeout_ms = 600000};
static const RsmSend brief = {.size = sizeof brief, .timeout_ms = 5, .retries = 2};
static RsmPort *port;
static RsmEngine *engine;
static uint8_t mad[256];

static int is_readable(int descriptor, int wait_ms)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, wait_ms) == 1;
}

static RsmStatus receive(int wait_ms)
{
    return rsm_port_receive(port, wait_ms, mad, sizeof mad, &(RsmReceived){.size = sizeof(RsmReceived)});
}

static RsmStatus run_engine(int wait_ms)
{
    return rsm_engine_poll(engine, wait_ms);
}

/* Never waits inside the library. */
static RsmStatus loop(int descriptor, RsmStatus (*step)(int))
{
    RsmStatus status;
    do
        ASSERT(is_readable(descriptor, PATIENCE_MS));
    while ((status = step(0)) == RSM_NOTHING_YET);
    return status;
}

static int falls_quiet(int descriptor, RsmStatus (*step)(int))
{
    for (int turns = 0; turns < 3 && is_readable(descriptor, 30); turns++)
        ASSERT(step(0) == RSM_NOTHING_YET);
    return !is_readable(descriptor, 30);
}

static void send_get(const RsmSend *how, const char *path)
{
    uint8_t request[256];
    directed_get(request, NODE_INFO, path);
    OK(rsm_port_send(port, how, request, sizeof request));
}

static void open_port(void)
{
    RsmContext *context = simulated();
    OK(rsm_port_open(context, "", &port));
    rsm_context_free(context);
}

static void a_ports_descriptor_tells_of_replies_and_timeouts(void)
{
    int descriptor, again;
    open_port();
    OK(rsm_port_descriptor(port, &descriptor));
    ASSERT(!rsm_port_descriptor(port, &again) && again == descriptor);
    ASSERT(falls_quiet(descriptor, receive));
    for (int n = 0; n < 20; n++)
        send_get(&patient, "\1");
    for (int n = 0; n < 20; n++)
        ASSERT(loop(descriptor, receive) == RSM_OK && mad[3] == GET_RESPONSE);
    ASSERT(falls_quiet(descriptor, receive));
    send_get(&brief, "\1\77");
    ASSERT(loop(descriptor, receive) == RSM_ERROR_TIMED_OUT && falls_quiet(descriptor, receive));

    /* A request reads the earlier reply out of the port, and leaves it queued. */
    send_get(&patient, "");
    directed_get(mad, NODE_INFO, "\1");
    OK(rsm_port_request(port, &patient, mad, 256, mad, 256, &(RsmReceived){.size = sizeof(RsmReceived)}));
    ASSERT(loop(descriptor, receive) == RSM_OK && mad[7] == 0 && falls_quiet(descriptor, receive));
    rsm_port_close(port);
}

static void note(void *status, const RsmCompletion *done)
{
    *(RsmStatus *)status = done->status;
}

static void an_engines_descriptor_tells_of_each_completion(void)
{
    const RsmSend one_way = {.size = sizeof one_way, .flags = RSM_SEND_NO_REPLY};
    const struct { const RsmSend *how; const char *path; RsmStatus status; } sends[] = {
        {&patient, "\1", RSM_OK}, {&brief, "\1\77", RSM_ERROR_TIMED_OUT}, {&one_way, "\1\77", RSM_OK}};
    int descriptor;
    open_port();
    OK(rsm_engine_new(port, &engine));
    FAILS(rsm_port_descriptor(port, &descriptor), RSM_ERROR_BUSY, "an engine runs");
    OK(rsm_engine_descriptor(engine, &descriptor));
    for (int n = 0; n < 3; n++) {
        RsmWrapper wrapper = {.size = sizeof wrapper};
        RsmStatus status = RSM_NOTHING_YET;
        ASSERT(falls_quiet(descriptor, run_engine));
        OK(rsm_engine_take(engine, 256, &wrapper));
        directed_get(wrapper.mad, NODE_INFO, sends[n].path);
        OK(rsm_engine_send(engine, sends[n].how, &wrapper, note, &status));
        ASSERT(loop(descriptor, run_engine) == RSM_OK && status == sends[n].status);
    }
    rsm_engine_free(engine);
    rsm_port_close(port);
}

static void *wake_soon(void *an_engine)
{
    usleep(20000);
    OK(an_engine ? rsm_engine_wake(an_engine) : rsm_port_wake(port));
    return NULL;
}

static void a_wake_ends_an_endless_wait(void)
{
    pthread_t thread;
    open_port();
    OK(rsm_port_wake(port));
    ASSERT(receive(-1) == RSM_NOTHING_YET);
    ASSERT(!pthread_create(&thread, NULL, wake_soon, NULL));
    ASSERT(receive(-1) == RSM_NOTHING_YET && !pthread_join(thread, NULL));

    OK(rsm_engine_new(port, &engine));
    OK(rsm_engine_wake(engine));
    ASSERT(run_engine(-1) == RSM_NOTHING_YET);
    ASSERT(!pthread_create(&thread, NULL, wake_soon, engine));
    ASSERT(run_engine(-1) == RSM_NOTHING_YET && !pthread_join(thread, NULL));
    rsm_engine_free(engine);
    rsm_port_close(port);
}

static void *wait_for_ever(void *step)
{
    ASSERT((*(RsmStatus (**)(int))step)(-1) == RSM_NOTHING_YET);
    return NULL;
}

static void wake_four(RsmStatus (*step)(int))
{
    pthread_t threads[4];
    for (int n = 0; n < 4; n++)
        ASSERT(!pthread_create(&threads[n], NULL, wait_for_ever, &step));
    usleep(20000);
    for (int n = 0; n < 4; n++)
        OK(step == run_engine ? rsm_engine_wake(engine) : rsm_port_wake(port));
    for (int n = 0; n < 4; n++)
        ASSERT(!pthread_join(threads[n], NULL));
}

static void each_wake_ends_the_wait_of_one_thread(void)
{
    open_port();
    wake_four(receive);
    OK(rsm_engine_new(port, &engine));
    wake_four(run_engine);
    rsm_engine_free(engine);
    rsm_port_close(port);
}

CASES(CASE(a_ports_descriptor_tells_of_replies_and_timeouts),
      CASE(an_engines_descriptor_tells_of_each_completion), CASE(a_wake_ends_an_endless_wait),
      CASE(each_wake_ends_the_wait_of_one_thread))
