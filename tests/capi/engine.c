/* The pool, completions and C receivers. */
#include <pthread.h>

#include "scripted.h"

static const RsmSend patient = {.size = sizeof patient, .timeout_ms = 60000};
static RsmEngine *engine;

struct outcome {
    int calls;
    RsmStatus status;
    uint8_t request[256], reply[256];
};

static void note(void *user, const RsmCompletion *done)
{
    struct outcome *outcome = user;
    outcome->calls++;
    outcome->status = done->status;
    memcpy(outcome->request, done->request, done->request_len);
    if (done->reply)
        memcpy(outcome->reply, done->reply, done->reply_len);
}

static RsmEngine *engine_on(const RsmContext *context, const char *name)
{
    RsmEngine *made;
    RsmPort *port;
    OK(rsm_port_open(context, name, &port));
    OK(rsm_engine_new(port, &made));
    rsm_port_close(port);
    return made;
}

static RsmStatus ask(const RsmSend *how, uint16_t attribute, const char *path, struct outcome *outcome)
{
    RsmWrapper wrapper = {.size = sizeof wrapper};
    OK(rsm_engine_take(engine, 256, &wrapper));
    directed_get(wrapper.mad, attribute, path);
    return rsm_engine_send(engine, how, &wrapper, note, outcome);
}

static int holds(size_t messages, size_t wrappers)
{
    size_t sent, lent;
    OK(rsm_engine_outstanding(engine, &sent, &lent));
    return sent == messages && lent == wrappers;
}

static void the_pool_has_a_limit_and_knows_its_loans(void)
{
    RsmContext *context = simulated();
    RsmWrapper first = {.size = sizeof first}, last = {.size = sizeof last};
    int taken = 1;
    engine = engine_on(context, "");
    OK(rsm_engine_take(engine, 1000, &first));
    memset(first.mad, 42, first.len);
    while (rsm_engine_take(engine, 256, &last) == RSM_OK)
        taken++;
    ASSERT(taken == 16384 && strstr(rsm_last_error(), "pool is empty") && first.mad[999] == 42);
    directed_get(last.mad, NODE_INFO, "");
    ASSERT(rsm_engine_send(engine, &patient, &last, NULL, NULL) == RSM_ERROR_BUSY && holds(0, 16384));
    OK(rsm_engine_return(engine, &first));
    OK(rsm_engine_send(engine, &patient, &last, NULL, NULL));
    FAILS(rsm_engine_return(engine, &first), RSM_ERROR_INVALID, "not on loan");
    FAILS(rsm_engine_return(engine, &last), RSM_ERROR_INVALID, "not on loan");
    OK(rsm_engine_poll(engine, -1));
    OK(rsm_engine_take(engine, 256, &last));
    ASSERT(get(last.mad, 8) == 0 && holds(0, 16383));
    rsm_engine_free(engine);
    rsm_context_free(context);
}

static void each_message_completes_once(void)
{
    const RsmSend brief = {.size = sizeof brief, .timeout_ms = 5, .retries = 1};
    const RsmSend one_way = {.size = sizeof one_way, .flags = RSM_SEND_NO_REPLY};
    struct outcome answered = {0}, lost = {0}, told = {0}, cut_off = {0};
    RsmContext *context = simulated();
    engine = engine_on(context, "");
    OK(ask(&patient, NODE_INFO, "\1", &answered));
    OK(ask(&brief, NODE_INFO, "\1\77", &lost));
    OK(ask(&one_way, NODE_INFO, "", &told));
    OK(ask(&patient, NODE_INFO, "\1\77", &cut_off));
    ASSERT(holds(4, 0) && told.calls == 0);
    for (int n = 0; n < 3; n++)
        OK(rsm_engine_poll(engine, -1));
    ASSERT(rsm_engine_poll(engine, 10) == RSM_NOTHING_YET && holds(1, 0));
    rsm_engine_free(engine);
    ASSERT(answered.calls == 1 && answered.status == RSM_OK && answered.reply[64 + 2] == 2);
    ASSERT(lost.calls == 1 && lost.status == RSM_ERROR_TIMED_OUT && lost.request[130] == 077);
    ASSERT(told.calls == 1 && told.status == RSM_OK && told.reply[0] == 0);
    ASSERT(cut_off.calls == 1 && cut_off.status == RSM_ERROR_CLOSED);
    rsm_context_free(context);
}

static void a_send_on_a_lost_port_leaves_the_wrapper_with_the_caller(void)
{
    RsmContext *context = scripted();
    struct outcome outcome = {0};
    engine = engine_on(context, "");
    script.is_gone = 1;
    ASSERT(ask(&patient, NODE_INFO, "", &outcome) == RSM_ERROR_CLOSED && holds(0, 1));
    ASSERT(rsm_engine_poll(engine, -1) == RSM_ERROR_CLOSED);
    rsm_engine_free(engine);
    ASSERT(outcome.calls == 0);
    rsm_context_free(context);
}

static void an_engine_has_its_port_to_itself(void)
{
    RsmPort *port = first_port(simulated());
    RsmReceived received = {.size = sizeof received};
    RsmPortAttributes local = {.size = sizeof local};
    RsmEngine *second;
    uint8_t mad[256];
    directed_get(mad, NODE_INFO, "");
    OK(rsm_port_request(port, &patient, mad, 256, mad, 256, &received));
    OK(rsm_engine_new(port, &engine));
    OK(rsm_engine_set_is_sm(engine, 1));
    ASSERT(!rsm_port_attributes(port, &local) && (local.capability_mask & 2));
    FAILS(rsm_engine_new(port, &second), RSM_ERROR_BUSY, "an engine runs");
    FAILS(rsm_port_receive(port, 0, mad, 256, &received), RSM_ERROR_BUSY, "an engine runs");
    rsm_engine_free(engine);
    ASSERT(!rsm_port_attributes(port, &local) && !(local.capability_mask & 2));
    directed_get(mad, NODE_INFO, "");
    OK(rsm_port_request(port, &patient, mad, 256, mad, 256, &received));
    rsm_port_close(port);
}

/* Answers SMInfo with the result of a call back into its own engine. */
static RsmStatus call_back(void *state, const RsmRequest *request, const RsmReply *reply, RsmError *error)
{
    uint8_t *mad = memcpy(reply->resize(reply->context, 256), request->mad, 256);
    size_t messages, wrappers;
    (void)error;
    mad[3] = GET_RESPONSE, mad[4] = 0x80;
    mad[64] = (uint8_t)rsm_engine_outstanding(state, &messages, &wrappers);
    return RSM_OK;
}

static RsmStatus sm_info_from_a_receiver_with(uint64_t flags)
{
    const RsmClaim claim = {.mgmt_class = DIRECTED, .class_version = 1, .methods = {1 << GET}, .attribute = SM_INFO};
    const RsmReceiver receiver = {.size = sizeof receiver, .claims = &claim, .claim_count = 1,
                                  .flags = flags, .receive = call_back};
    RsmContext *context = simulated();
    RsmEngine *server = engine_on(context, "sim1");
    struct outcome outcome = {0};
    engine = engine_on(context, "sim0");
    OK(rsm_engine_register(server, "mine", &receiver, server));
    FAILS(rsm_engine_register(server, "other", &receiver, NULL), RSM_ERROR_BUSY, "other and mine both claim");
    FAILS(rsm_engine_add_receiver(server, context, "sim"), RSM_ERROR_NOT_FOUND, "class-port-info");
    OK(rsm_engine_set_is_sm(server, 1));
    OK(ask(&patient, SM_INFO, "\1\2", &outcome));
    while (rsm_engine_poll(engine, 0) == RSM_NOTHING_YET)
        ASSERT(rsm_engine_poll(server, 5) == RSM_NOTHING_YET);
    ASSERT(outcome.status == RSM_OK && get(outcome.reply + 4, 2) == 0x8000);
    rsm_engine_free(server);
    rsm_engine_free(engine);
    rsm_context_free(context);
    return outcome.reply[64];
}

static void a_receiver_may_call_its_engine_only_from_a_worker(void)
{
    ASSERT(sm_info_from_a_receiver_with(0) == RSM_OK);
    ASSERT(sm_info_from_a_receiver_with(RSM_RECEIVER_NEVER_BLOCKS) == RSM_ERROR_BUSY);
}

static void *ask_often(void *outcome)
{
    for (int n = 0; n < 100; n++)
        OK(ask(&patient, NODE_INFO, "\1", outcome));
    return NULL;
}

static void threads_send_while_one_polls(void)
{
    RsmContext *context = simulated();
    struct outcome outcome = {0};
    pthread_t threads[3];
    engine = engine_on(context, "");
    for (int n = 0; n < 3; n++)
        ASSERT(!pthread_create(&threads[n], NULL, ask_often, &outcome));
    while (outcome.calls < 300)
        ASSERT(rsm_engine_poll(engine, -1) == RSM_OK && outcome.status == RSM_OK);
    for (int n = 0; n < 3; n++)
        pthread_join(threads[n], NULL);
    ASSERT(holds(0, 0));
    rsm_engine_free(engine);
    rsm_context_free(context);
}

CASES(CASE(the_pool_has_a_limit_and_knows_its_loans), CASE(each_message_completes_once),
      CASE(a_send_on_a_lost_port_leaves_the_wrapper_with_the_caller), CASE(an_engine_has_its_port_to_itself),
      CASE(a_receiver_may_call_its_engine_only_from_a_worker), CASE(threads_send_while_one_polls))
