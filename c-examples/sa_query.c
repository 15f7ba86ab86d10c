/*
 * Asks the subnet administrator for its table of nodes, and then for the path to each.
 *
 *   sa_query umad
 *   sa_query socket socket.path=fabric.sock socket.node=h5
 */
#include <inttypes.h>

#include "example.h"

enum { SA = 3, GET = 1, GET_TABLE = 0x12, NODE_RECORD = 0x11, PATH_RECORD = 0x35 };
/* Offsets in an SA MAD. */
enum { COMPONENT_MASK = 48, RECORD = 56 };
enum { BY_DLID = 1 << 4, BY_SLID = 1 << 5 };

static const RsmSend to_the_sa = {
    .size = sizeof to_the_sa, .flags = RSM_SEND_TO_SM, .timeout_ms = 1000, .retries = 9};

/* One packet comes back, so a buffer of our own will do. */
static int print_path(const RsmPort *port, uint16_t from, uint16_t to)
{
    RsmReceived received = {.size = sizeof received};
    RsmTable path = {.size = sizeof path};
    uint8_t mad[256] = {0};

    put_header(mad, SA, 2, GET, PATH_RECORD);
    put(mad + COMPONENT_MASK, 8, BY_DLID | BY_SLID);
    put(mad + RECORD + 40, 2, to);
    put(mad + RECORD + 42, 2, from);
    CHECK(rsm_port_request(port, &to_the_sa, mad, sizeof mad, mad, sizeof mad, &received));
    CHECK(rsm_table_read(mad, received.len, &path));
    if (path.count == 0)
        return printf("no path\n"), 0;
    printf("SL %d, MTU %d\n", path.records[53] & 0xf, 128 << (path.records[54] & 7));
    return 1;
}

int main(int argc, char **argv)
{
    RsmContext *context = context_from(argc, argv);
    RsmPortAttributes local = {.size = sizeof local};
    RsmReceived received = {.size = sizeof received};
    RsmTable nodes = {.size = sizeof nodes};
    uint8_t mad[256] = {0}, *reply;
    RsmPort *port;
    int paths = 0;

    CHECK(rsm_port_open(context, "", &port));
    CHECK(rsm_port_attributes(port, &local));

    /* A table has any length, so librsm allocates its buffer. */
    put_header(mad, SA, 2, GET_TABLE, NODE_RECORD);
    CHECK(rsm_port_request_alloc(port, &to_the_sa, mad, sizeof mad, &reply, &received));
    CHECK(rsm_table_read(reply, received.len, &nodes));
    for (size_t n = 0; n < nodes.count; n++) {
        const uint8_t *record = nodes.records + n * nodes.stride;
        uint16_t lid = (uint16_t)get(record, 2);
        printf("LID %u, port 0x%016" PRIx64 ": ", lid, get(record + 24, 8));
        paths += print_path(port, local.lid, lid);
    }
    printf("%zu records, %d paths\n", nodes.count, paths);

    rsm_mad_free(reply);
    rsm_port_close(port);
    rsm_context_free(context);
    return 0;
}
