/*
 * Lists a fabric's nodes, with the directed route to each. It changes nothing.
 *
 *   discover sim sim.fabric=ft2:4
 *   discover umad
 */
#include <inttypes.h>

#include "example.h"

int main(int argc, char **argv)
{
    const RsmSend how = {.size = sizeof how, .timeout_ms = 200, .retries = 7};
    RsmContext *context = context_from(argc, argv);
    const RsmSubnet *subnet;
    RsmPort *port;
    size_t left_out, switches = 0;

    CHECK(rsm_port_open(context, "", &port));
    CHECK(rsm_port_discover(port, &how, 0, &subnet, &left_out));
    for (uint32_t index = 0; index < subnet->index_limit(subnet->context); index++) {
        RsmSubnetNode node = {.size = sizeof node};
        RsmDirectedPath path;
        if (!subnet->node(subnet->context, index, &node))
            continue;
        switches += node.node_type == RSM_NODE_TYPE_SWITCH;
        printf("0x%016" PRIx64 " %s", node.guid, node.description);
        /* An adapter has a route for each port that is cabled. */
        for (unsigned number = 1; number <= node.port_count; number++) {
            if (rsm_snapshot_directed_path(subnet, index, (uint8_t)number, &path) != RSM_OK)
                continue;
            printf(", at 0");
            for (unsigned hop = 0; hop < path.hops; hop++)
                printf(",%u", path.ports[hop]);
            break;
        }
        printf("\n");
    }
    printf("%zu switches, %zu hosts, %zu left out\n", switches,
           subnet->node_count(subnet->context) - switches, left_out);

    rsm_snapshot_free(subnet);
    rsm_port_close(port);
    rsm_context_free(context);
    return left_out != 0;
}
