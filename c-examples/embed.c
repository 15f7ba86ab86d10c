/*
 * Runs the whole manager in this process, and prints the subnet once it is up. What follows `--` is
 * pairs of an option's name and value, as in opensm.conf.
 *
 *   embed sim sim.fabric=ft2:4 -- lmc 1
 */
#include <inttypes.h>

#include "example.h"

enum { ACTIVE = 4 };

static void print_links(const RsmSubnet *subnet)
{
    RsmSubnetNode node = {.size = sizeof node}, peer = {.size = sizeof peer};
    RsmSubnetPort port = {.size = sizeof port};
    unsigned active = 0;

    for (uint32_t index = 0; index < subnet->index_limit(subnet->context); index++) {
        if (!subnet->node(subnet->context, index, &node))
            continue;
        for (unsigned number = 1; number <= node.port_count; number++) {
            /* Each link once, from its lower end. */
            if (!subnet->port(subnet->context, index, (uint8_t)number, &port) ||
                !subnet->node(subnet->context, port.peer_node, &peer) || port.peer_node < index ||
                (port.peer_node == index && port.peer_number < number))
                continue;
            printf("%s:%u (LID %u) - %s:%u\n", node.description, number, port.lid,
                   peer.description, port.peer_number);
            active += port.state == ACTIVE;
        }
    }
    printf("%" PRIu32 " nodes, %u active links\n", subnet->node_count(subnet->context), active);
}

static void print_reach(const RsmSubnet *subnet, uint16_t from)
{
    RsmSubnetPath path = {.size = sizeof path};
    unsigned reached = 0, longest = 0;

    for (uint16_t lid = 1; lid < 0xc000; lid++) {
        if (subnet->path(subnet->context, from, lid, &path)) {
            reached++;
            longest = path.hops > longest ? path.hops : longest;
        }
    }
    printf("%u LIDs within %u hops\n", reached, longest);
}

int main(int argc, char **argv)
{
    RsmContext *context = context_from(argc, argv);
    RsmManagerState state = {.size = sizeof state};
    RsmManager *manager;
    const RsmSubnet *subnet;
    int n = 2;

    CHECK(rsm_log_to_file("stderr", RSM_LOG_INFO));
    CHECK(rsm_manager_new(context, &manager));
    while (n < argc && strcmp(argv[n++], "--") != 0)
        ;
    for (; n < argc; n += 2)
        CHECK(rsm_manager_set(manager, argv[n], argv[n + 1]));

    CHECK(rsm_manager_start(manager));
    CHECK(rsm_manager_wait_up(manager, 120000));
    CHECK(rsm_manager_state(manager, &state));
    CHECK(rsm_manager_snapshot(manager, &subnet));
    CHECK(rsm_manager_stop(manager));

    /* A snapshot outlives its manager. */
    rsm_manager_free(manager);
    rsm_context_free(context);
    print_links(subnet);
    print_reach(subnet, state.lid);
    rsm_snapshot_free(subnet);
    return 0;
}
