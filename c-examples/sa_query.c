/*
 * Asks the subnet administrator for its table of nodes, and then for the path to each.
 *
 *   sa_query umad
 *   sa_query socket socket.path=fabric.sock socket.node=h5
 */
#include <inttypes.h>

#include "example.h"

static const RsmSend to_the_sa = {
    .size = sizeof to_the_sa, .flags = RSM_SEND_TO_SM, .timeout_ms = 1000, .retries = 9};

/* One packet comes back, so a buffer of our own will do. */
static int print_path(const RsmPort *port, uint16_t from, uint16_t to)
{
    RsmReceived received = {.size = sizeof received};
    RsmTable path = {.size = sizeof path};
    uint8_t mad[RSM_MAD_SIZE];

    uint8_t *asked = rsm_sa_query(mad, RSM_METHOD_GET, RSM_ATTR_PATH_RECORD,
                                  RSM_PATH_RECORD_BY_SOURCE_LID | RSM_PATH_RECORD_BY_DESTINATION_LID);
    rsm_path_record_set_source_lid(asked, from);
    rsm_path_record_set_destination_lid(asked, to);
    CHECK(rsm_port_request(port, &to_the_sa, mad, sizeof mad, mad, sizeof mad, &received));
    CHECK(rsm_table_read(mad, received.len, &path));
    if (path.count == 0)
        return printf("no path\n"), 0;
    printf("SL %d, MTU %d\n", rsm_path_record_sl(path.records),
           128 << (rsm_path_record_mtu(path.records) & 7));
    return 1;
}

int main(int argc, char **argv)
{
    RsmContext *context = context_from(argc, argv);
    RsmPortAttributes local = {.size = sizeof local};
    RsmReceived received = {.size = sizeof received};
    RsmTable nodes = {.size = sizeof nodes};
    uint8_t mad[RSM_MAD_SIZE], *reply;
    RsmPort *port;
    int paths = 0;

    CHECK(rsm_port_open(context, "", &port));
    CHECK(rsm_port_attributes(port, &local));

    /* A table has any length, so librsm allocates its buffer. */
    rsm_sa_query(mad, RSM_METHOD_GET_TABLE, RSM_ATTR_NODE_RECORD, 0);
    CHECK(rsm_port_request_alloc(port, &to_the_sa, mad, sizeof mad, &reply, &received));
    CHECK(rsm_table_read(reply, received.len, &nodes));
    for (size_t n = 0; n < nodes.count; n++) {
        const uint8_t *record = nodes.records + n * nodes.stride;
        uint16_t lid = rsm_node_record_lid(record);
        printf("LID %u, port 0x%016" PRIx64 ": ", lid,
               rsm_node_info_port_guid(rsm_node_record_info(record)));
        paths += print_path(port, local.lid, lid);
    }
    printf("%zu records, %d paths\n", nodes.count, paths);

    rsm_mad_free(reply);
    rsm_port_close(port);
    rsm_context_free(context);
    return 0;
}
