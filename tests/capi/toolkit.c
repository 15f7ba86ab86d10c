/* The window, discovery, routing and the verifier. */
#include "check.h"

static const RsmSend how = {.size = sizeof how, .timeout_ms = 50, .retries = 20};

static RsmPort *open_port(RsmContext *context)
{
    RsmPort *port;
    OK(rsm_port_open(context, "sim0", &port));
    return port;
}

static void each_smp_gets_its_own_reply_or_result(void)
{
    enum { COUNT = 500, REFUSED = 200, LOST = 300 };
    static uint8_t mads[COUNT][RSM_MAD_SIZE];
    RsmStatus results[COUNT];
    RsmContext *context = simulated();
    RsmPort *port = open_port(context);
    for (unsigned n = 0; n < COUNT; n++) {
        /* The leaf has four ports, and the other host forwards nothing. */
        const uint8_t way[] = {1, n == LOST ? 2 : 3 + n % 2, 1};
        rsm_smp_directed(mads[n], RSM_METHOD_GET, RSM_ATTR_PORT_INFO, n == REFUSED ? 99 : 1, way,
                         n == LOST ? 3 : 1 + n % 3 % 2);
        if (n % 5 == 1)
            rsm_mad_set_attribute(mads[n], RSM_ATTR_NODE_DESCRIPTION), rsm_mad_set_modifier(mads[n], 0);
    }
    FAILS(rsm_port_request_all(port, &how, mads[0], COUNT, results), RSM_ERROR_REJECTED, "SMP 200 ");
    for (unsigned n = 0; n < COUNT; n++) {
        RsmStatus expected = n == LOST ? RSM_ERROR_TIMED_OUT : n == REFUSED ? RSM_ERROR_REJECTED : RSM_OK;
        const char *name = n % 3 % 2 == 0 ? "leaf0" : n % 2 ? "spine1" : "spine0";
        ASSERT(results[n] == expected);
        ASSERT(rsm_mad_method(mads[n]) == (n == LOST ? RSM_METHOD_GET : RSM_METHOD_GET_RESPONSE));
        ASSERT(n % 5 != 1 || strcmp((char *)rsm_smp_data(mads[n]), name) == 0);
    }
    ASSERT(rsm_smp_status(mads[REFUSED]) == RSM_MAD_STATUS_INVALID_VALUE);

    OK(rsm_port_request_all(port, &how, mads[0], 0, results));
    FAILS(rsm_port_request_all(port, &how, mads[0], 1, results), RSM_ERROR_INVALID, "MAD 0 is no Get");
    FAILS(rsm_port_request_all(port, &how, mads[0], RSM_MOST_SMPS + 1, results), RSM_ERROR_INVALID, "one call");
    rsm_port_close(port);
    rsm_context_free(context);
}

static void each_directed_path_leads_to_its_node(void)
{
    RsmContext *context = simulated();
    RsmPort *port = open_port(context);
    const RsmSubnet *subnet;
    RsmDirectedPath path;
    size_t left_out = 9;
    OK(rsm_port_discover(port, &how, 0, &subnet, &left_out));
    ASSERT(left_out == 0 && subnet->node_count(subnet->context) == 14);
    for (uint32_t index = 0; index < 14; index++) {
        RsmSubnetNode node = {.size = sizeof node};
        uint8_t mad[RSM_MAD_SIZE];
        RsmStatus result;
        ASSERT(subnet->node(subnet->context, index, &node));
        OK(rsm_snapshot_directed_path(subnet, index, 1, &path));
        ASSERT(path.hops <= 4);
        uint8_t *info = rsm_smp_directed(mad, RSM_METHOD_GET, RSM_ATTR_NODE_INFO, 0, path.ports, path.hops);
        OK(rsm_port_request_all(port, &how, mad, 1, &result));
        ASSERT(rsm_node_info_node_guid(info) == node.guid);
    }
    FAILS(rsm_snapshot_directed_path(subnet, 14, 1, &path), RSM_ERROR_NOT_FOUND, "node 14");
    FAILS(rsm_snapshot_directed_path(subnet, 1, 200, &path), RSM_ERROR_NOT_FOUND, "port 200");
    rsm_snapshot_free(subnet);
    rsm_port_close(port);
    rsm_context_free(context);
}

enum { RING = 5, TABLE = 11, HOST = 1, NEXT = 2, BEFORE = 3 };

struct ring {
    RsmPeer peers[RING][4];
    RsmSwitch switches[RING];
    RsmFabric fabric;
};

/* Switch n has LID n + 1 and a host with LID n + 6. The GUIDs fall, against routing's own order. */
static void make_ring(struct ring *ring)
{
    memset(ring, 0, sizeof *ring);
    for (uint32_t n = 0; n < RING; n++) {
        RsmPeer *peers = ring->peers[n];
        peers[HOST] = (RsmPeer){.kind = RSM_PEER_HOST, .guid = 100 + n, .lid = (uint16_t)(n + 6)};
        peers[NEXT] = (RsmPeer){.kind = RSM_PEER_SWITCH, .switch_index = (n + 1) % RING, .port = BEFORE};
        peers[BEFORE] = (RsmPeer){.kind = RSM_PEER_SWITCH, .switch_index = (n + 4) % RING, .port = NEXT};
        peers[HOST].rate = peers[NEXT].rate = peers[BEFORE].rate = RSM_RATE_100000_MBPS;
        ring->switches[n] = (RsmSwitch){.guid = 50 - n, .ports = peers, .port_count = 4, .lid = (uint16_t)(n + 1)};
    }
    ring->fabric = (RsmFabric){.size = sizeof ring->fabric, .switches = ring->switches,
                               .switch_count = RING, .table_len = TABLE, .manager_lid = 6};
}

static void routes_are_sound_and_are_kept(void)
{
    RsmVerdict verdict = {.size = sizeof verdict};
    uint8_t tables[RING][TABLE], again[RING][TABLE];
    struct ring ring;
    make_ring(&ring);
    OK(rsm_route(&ring.fabric, "", tables[0]));
    for (unsigned from = 0; from < RING; from++)
        for (unsigned to = 0; to < RING; to++) {
            unsigned at = from, hops = 0;
            for (; tables[at][to + 6] != HOST; at = ring.peers[at][tables[at][to + 6]].switch_index)
                ASSERT(hops++ < RING && (tables[at][to + 6] == NEXT || tables[at][to + 6] == BEFORE));
            ASSERT(at == to && tables[to][to + 1] == 0);
        }
    OK(rsm_verify(&ring.fabric, tables[0], &verdict));
    ASSERT(verdict.unreachable == 0 && verdict.loop_links == 0 && verdict.fault_switch == RSM_NO_NODE);

    memcpy(again, tables, sizeof again);
    ring.fabric.tables_in_use = again[0];
    OK(rsm_route(&ring.fabric, "", again[0]));
    ASSERT(memcmp(again, tables, sizeof again) == 0);

    tables[3][6] = RSM_NO_ROUTE;
    OK(rsm_verify(&ring.fabric, tables[0], &verdict));
    ASSERT(verdict.unreachable > 0 && verdict.fault_lid == 6 && verdict.fault_switch < RING);
}

static void the_verifier_finds_a_credit_loop(void)
{
    RsmVerdict verdict = {.size = sizeof verdict};
    uint8_t tables[RING][TABLE];
    struct ring ring;
    make_ring(&ring);
    memset(tables, NEXT, sizeof tables);
    for (unsigned n = 0; n < RING; n++)
        tables[n][n + 1] = 0, tables[n][n + 6] = HOST;
    OK(rsm_verify(&ring.fabric, tables[0], &verdict));
    ASSERT(verdict.unreachable == 0 && verdict.loop_links == RING && verdict.loop_port == NEXT);
}

static void a_graph_that_cannot_be_is_refused_by_name(void)
{
    uint8_t tables[RING][TABLE];
    struct ring ring;
    make_ring(&ring);
    FAILS(rsm_route(&ring.fabric, "nonsense", tables[0]), RSM_ERROR_INVALID, "nonsense");
    ring.fabric.table_len = 10;
    FAILS(rsm_route(&ring.fabric, "", tables[0]), RSM_ERROR_INVALID, "above LID 10");
    make_ring(&ring);
    ring.peers[1][NEXT].switch_index = 77;
    FAILS(rsm_route(&ring.fabric, "", tables[0]), RSM_ERROR_INVALID, "has one end");
    make_ring(&ring);
    ring.peers[1][HOST].lid = 6;
    FAILS(rsm_route(&ring.fabric, "", tables[0]), RSM_ERROR_INVALID, "both have LID 6");
}

static void replies_answer_their_requests(void)
{
    const uint8_t way[RSM_MOST_HOPS + 1] = {7};
    uint8_t mad[RSM_MAD_SIZE], raw[256];
    ASSERT(!rsm_smp_directed(mad, RSM_METHOD_GET, RSM_ATTR_SM_INFO, 0, way, sizeof way));
    rsm_smp_directed(mad, RSM_METHOD_GET, RSM_ATTR_SM_INFO, 0, way, 1);
    directed_get(raw, SM_INFO, "\7");
    ASSERT(memcmp(mad, raw, sizeof raw) == 0);
    rsm_smp_reply(mad, mad, RSM_MAD_STATUS_BAD_ATTRIBUTE);
    ASSERT(mad[3] == GET_RESPONSE && get(mad + 4, 2) == 0x800c && mad[129] == 7);

    rsm_sa_query(mad, RSM_METHOD_SET, RSM_ATTR_MC_MEMBER_RECORD, 3);
    rsm_mad_set_transaction_id(mad, 0x1234);
    rsm_sa_set_sm_key(mad, 0x5ec7e7);
    ASSERT(rsm_sa_reply(mad, mad, RSM_MAD_STATUS_DENIED, RSM_MC_MEMBER_RECORD_SIZE) == mad + 56);
    ASSERT(get(mad, 6) == 0x010302810700 && get(mad + 8, 8) == 0x1234 && get(mad + 16, 2) == 0x38);
    ASSERT(get(mad + 36, 8) == 0 && get(mad + 44, 2) == 7 && get(mad + 48, 8) == 3);
}

CASES(CASE(each_smp_gets_its_own_reply_or_result), CASE(each_directed_path_leads_to_its_node),
      CASE(routes_are_sound_and_are_kept), CASE(the_verifier_finds_a_credit_loop),
      CASE(a_graph_that_cannot_be_is_refused_by_name), CASE(replies_answer_their_requests))
