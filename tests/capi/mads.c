/* Sending and receiving on a port. */
#include <pthread.h>

#include "scripted.h"

/* Long enough for a loaded machine, where a reply does come. */
static const RsmSend patient = {.size = sizeof patient, .timeout_ms = 60000};
static RsmReceived received = {.size = sizeof received};
static uint8_t reply[256];

static void the_address_follows_the_class_the_flags_and_the_pkey(void)
{
    uint8_t mad[256] = {0};
    RsmPort *port = first_port(scripted());
    RsmSend how = {.size = sizeof how, .lid = 9, .pkey = 0x22, .timeout_ms = -1};
    script.pkeys[2] = 0x8022;
    put_header(mad, 0x31, 1, GET, 1);
    put(mad + 37, 3, 0x1405);
    OK(rsm_port_send(port, &how, mad, 256));
    ASSERT(script.sent_to.lid == 9 && script.sent_to.qp == 1 && script.sent_to.q_key == 0x80010000);
    ASSERT(script.sent_to.has_pkey_index && script.sent_to.pkey_index == 2);
    ASSERT(script.reply_within_us == 1000000);
    ASSERT(script.bound.oui == 0x1405 && script.bound.flags == RSM_BIND_RMPP && !script.bound.methods[0]);
    how.pkey = 0x23;
    FAILS(rsm_port_send(port, &how, mad, 256), RSM_ERROR_DENIED, "0x0023");

    how = (RsmSend){.size = sizeof how, .flags = RSM_SEND_TO_SM};
    FAILS(rsm_port_send(port, &how, mad, 256), RSM_ERROR_UNAVAILABLE, "no subnet manager");
    script.sm_lid = 5;
    mad[3] = GET_RESPONSE;
    OK(rsm_port_send(port, &how, mad, 256));
    ASSERT(script.sent_to.lid == 5 && script.sent_to.sl == 3 && script.reply_within_us == 0);

    directed_get(mad, NODE_INFO, "");
    OK(rsm_port_send(port, &patient, mad, 256));
    ASSERT(script.sent_to.lid == 0xffff && script.sent_to.qp == 0 && script.sent_to.q_key == 0);
    rsm_port_close(port);
}

static void omni_path_and_nonsense_are_refused(void)
{
    uint8_t mad[256] = {0};
    RsmPort *port = first_port(scripted());
    directed_get(mad, NODE_INFO, "");
#define SEND(...) rsm_port_send(port, &(RsmSend){.size = sizeof(RsmSend), __VA_ARGS__}, mad, 256)
    FAILS(SEND(.lid = 0x10001), RSM_ERROR_UNSUPPORTED, "32-bit LID");
    FAILS(SEND(.flags = RSM_SEND_16B), RSM_ERROR_UNSUPPORTED, "Omni-Path");
    FAILS(SEND(.flags = 8), RSM_ERROR_UNSUPPORTED, "unknown bit");
    FAILS(SEND(.sl = 16), RSM_ERROR_INVALID, "0 to 15");
    FAILS(rsm_port_send(port, &patient, mad, 23), RSM_ERROR_INVALID, "not 23 bytes");
    FAILS(rsm_port_send(port, &patient, mad, (size_t)-1), RSM_ERROR_INVALID, "64 MiB");
    mad[3] = GET_RESPONSE;
    FAILS(rsm_port_request(port, &patient, mad, 256, reply, 256, &received), RSM_ERROR_INVALID, "no reply");
    mad[0] = 0x80;
    FAILS(SEND(.lid = 1), RSM_ERROR_UNSUPPORTED, "Omni-Path");
    ASSERT(script.sends == 0);
    rsm_port_close(port);
}

static void timeout_reject_overrun_and_nothing_yet_differ(void)
{
    uint8_t mad[256] = {0};
    const RsmSend how = {.size = sizeof how, .lid = 9, .timeout_ms = 1, .retries = 2};
    RsmPort *port = first_port(scripted());
    uint8_t *allocated = mad;
    put_header(mad, 4, 1, GET, 0x12);
    mad[255] = 42;
    ASSERT(rsm_port_receive(port, 0, reply, 256, &received) == RSM_NOTHING_YET);
    ASSERT(rsm_port_receive_alloc(port, 5, &allocated, &received) == RSM_NOTHING_YET && !allocated);

    FAILS(rsm_port_request(port, &how, mad, 256, reply, 256, &received), RSM_ERROR_TIMED_OUT, "LID 9");
    ASSERT(script.sends == 3 && reply[3] == GET && reply[255] == 42 && received.address.lid == 9);

    script.sends = 0, script.answers = 3;
    OK(rsm_port_request(port, &how, mad, 256, reply, 256, &received));
    ASSERT(reply[3] == GET_RESPONSE && received.len == 256 && received.kind == RSM_RECEIVED_MAD);

    script.sends = 0, script.answers = 1, reply[100] = 7;
    ASSERT(rsm_port_request(port, &how, mad, 256, reply, 100, &received) == RSM_ERROR_OVERRUN);
    ASSERT(received.len == 256 && reply[100] == 7);
    OK(rsm_port_receive_alloc(port, 0, &allocated, &received));
    ASSERT(allocated[255] == 42);
    rsm_mad_free(allocated);

    script.sends = script.answers = 0, script.refuses = 1;
    FAILS(rsm_port_send(port, &how, mad, 256), RSM_ERROR_REJECTED, "as scripted");
    script.refuses = 3;
    OK(rsm_port_send(port, &how, mad, 256));
    FAILS(rsm_port_receive_alloc(port, -1, &allocated, &received), RSM_ERROR_REJECTED, "as scripted");
    ASSERT(allocated[255] == 42 && received.kind == RSM_RECEIVED_EXPIRED);
    rsm_mad_free(allocated);

    script.is_gone = 1;
    ASSERT(rsm_port_receive(port, -1, reply, 256, &received) == RSM_ERROR_CLOSED);
    rsm_port_close(port);
}

static void a_reply_that_waited_for_a_late_caller_is_no_timeout(void)
{
    uint8_t mad[256] = {0};
    const RsmSend how = {.size = sizeof how, .lid = 9, .timeout_ms = 1};
    RsmPort *port = first_port(scripted());
    script.answers = 1;
    put_header(mad, 4, 1, GET, 0x12);
    OK(rsm_port_send(port, &how, mad, 256));
    usleep(50000);
    OK(rsm_port_receive(port, 0, reply, 256, &received));
    ASSERT(rsm_port_receive(port, 30, reply, 256, &received) == RSM_NOTHING_YET);
    rsm_port_close(port);
}

static void a_request_takes_only_its_own_reply(void)
{
    uint8_t mad[256] = {0};
    RsmPort *port = first_port(simulated());
    directed_get(mad, NODE_INFO, "");
    put(mad + 8, 8, 77);
    OK(rsm_port_send(port, &patient, mad, 256));
    FAILS(rsm_port_send(port, &patient, mad, 256), RSM_ERROR_BUSY, "0x4d is still in flight");
    directed_get(mad, NODE_INFO, "\1");
    OK(rsm_port_request(port, &patient, mad, 256, mad, 256, &received));
    ASSERT(mad[64 + 2] == 2);
    OK(rsm_port_receive(port, -1, reply, 256, &received));
    ASSERT(get(reply + 12, 4) == 77 && reply[64 + 2] == 1);

    /* The simulator's kernel reports the expiry here, and refuses a repeat that comes too soon. */
    directed_get(mad, NODE_INFO, "\1\77");
    const RsmSend brief = {.size = sizeof brief, .timeout_ms = 5, .retries = 2};
    ASSERT(rsm_port_request(port, &brief, mad, 256, reply, 256, &received) == RSM_ERROR_TIMED_OUT);
    ASSERT(rsm_port_receive(port, 50, reply, 256, &received) == RSM_NOTHING_YET);
    rsm_port_close(port);
}

static void a_responder_answers_at_the_address_that_it_received(void)
{
    uint8_t mad[256] = {0};
    const RsmBinding smps = {.size = sizeof smps, .mgmt_class = DIRECTED, .class_version = 1};
    const RsmSend back = {.size = sizeof back, .address = &received.address};
    RsmContext *context = simulated();
    RsmPort *client, *server;
    OK(rsm_port_open(context, "sim0", &client));
    OK(rsm_port_open(context, "sim1", &server));
    OK(rsm_port_bind(server, &smps, RSM_ROLE_RESPONDER));
    OK(rsm_port_set_is_sm(server, 1));
    directed_get(mad, SM_INFO, "\1\2");
    OK(rsm_port_send(client, &patient, mad, 256));
    OK(rsm_port_receive(server, 60000, mad, 256, &received));
    mad[3] = GET_RESPONSE, mad[4] = 0x80, mad[64] = 42;
    OK(rsm_port_send(server, &back, mad, 256));
    OK(rsm_port_receive(client, -1, reply, 256, &received));
    ASSERT(reply[64] == 42);
    rsm_port_close(client);
    rsm_port_close(server);
    rsm_context_free(context);
}

static void a_trap_of_the_own_port_is_repressed_at_the_address_that_it_came_from(void)
{
    uint8_t mad[256] = {0};
    const RsmAddress nowhere = {0};
    const RsmSend back = {.size = sizeof back, .address = &nowhere}, by_lid = {.size = sizeof by_lid};
    RsmPort *port = first_port(scripted());
    put_header(mad, 1, 1, TRAP_REPRESS, 2);
    OK(rsm_port_send(port, &back, mad, 256));
    ASSERT(script.sent_to.lid == 7);
    OK(rsm_port_send(port, &by_lid, mad, 256));
    ASSERT(script.sends == 2 && script.sent_to.lid == 7);
    rsm_port_close(port);
}

static void a_message_over_the_limit_is_dropped_and_the_port_stays_open(void)
{
    uint8_t mad[256];
    RsmPort *port = first_port(scripted());
    script.oversized = RSM_MAX_MESSAGE + 1, script.answers = 1;
    directed_get(mad, NODE_INFO, "");
    OK(rsm_port_request(port, &patient, mad, 256, reply, 256, &received));
    ASSERT(!script.oversized && reply[3] == GET_RESPONSE);
    rsm_port_close(port);
}

static void *ask_often(void *port)
{
    for (unsigned n = 0; n < 50; n++) {
        RsmReceived own = {.size = sizeof own};
        uint8_t smp[256];
        directed_get(smp, NODE_INFO, n % 2 ? "\1" : "\1\2");
        OK(rsm_port_request(port, &patient, smp, 256, smp, 256, &own));
        ASSERT(smp[64 + 2] == (n % 2 ? 2 : 1));
    }
    ASSERT(!*rsm_last_error());
    return NULL;
}

static void threads_share_a_port(void)
{
    RsmPort *port = first_port(simulated());
    pthread_t threads[4];
    for (int n = 0; n < 4; n++)
        ASSERT(!pthread_create(&threads[n], NULL, ask_often, port));
    ASSERT(rsm_port_receive(port, 100, reply, 256, &received) == RSM_NOTHING_YET);
    for (int n = 0; n < 4; n++)
        pthread_join(threads[n], NULL);
    rsm_port_close(port);
}

static void a_table_has_its_whole_records(void)
{
    uint8_t mad[256] = {0};
    RsmTable table = {.size = sizeof table};
    put_header(mad, SA, 2, 0x92, 0x35);
    ASSERT(!rsm_table_read(mad, 56, &table) && table.count == 0);
    ASSERT(!rsm_table_read(mad, 256, &table) && table.count == 0);
    put(mad + 44, 2, 8);
    ASSERT(!rsm_table_read(mad, 56 + 191, &table) && table.count == 2);
    ASSERT(table.records == mad + 56 && table.stride == 64);
    mad[3] = GET_RESPONSE;
    ASSERT(!rsm_table_read(mad, 256, &table) && table.count == 1);
    mad[4] = 3;
    ASSERT(!rsm_table_read(mad, 256, &table) && table.count == 0);
    mad[4] = 7;
    FAILS(rsm_table_read(mad, 256, &table), RSM_ERROR_REJECTED, "denied");
    FAILS(rsm_table_read(mad, 55, &table), RSM_ERROR_INVALID, "no reply from the SA");
}

CASES(CASE(the_address_follows_the_class_the_flags_and_the_pkey), CASE(omni_path_and_nonsense_are_refused),
      CASE(timeout_reject_overrun_and_nothing_yet_differ), CASE(a_reply_that_waited_for_a_late_caller_is_no_timeout),
      CASE(a_request_takes_only_its_own_reply), CASE(a_responder_answers_at_the_address_that_it_received),
      CASE(a_trap_of_the_own_port_is_repressed_at_the_address_that_it_came_from),
      CASE(a_message_over_the_limit_is_dropped_and_the_port_stays_open),
      CASE(threads_share_a_port), CASE(a_table_has_its_whole_records))
