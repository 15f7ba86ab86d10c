/*
 * A routing plugin. It uses only the cables of one spanning tree, which wastes bandwidth but can
 * make no credit loop on any fabric.
 *
 *   rsm --sim torus:3x3 --once --plugin build/router.so -R tree
 */
#include <rsm.h>
#include <stdlib.h>

static const RsmHost *rsm;

/* A switch's place in the tree. */
struct branch {
    uint32_t parent;
    uint8_t up;   /* Its port towards its parent; 0 at the root. */
    uint8_t down; /* Its parent's port towards it. */
    uint8_t is_reached;
};

static void grow(const RsmFabric *fabric, struct branch *tree, uint32_t *queue)
{
    size_t queued = 1;
    tree[0].is_reached = 1;
    for (size_t next = 0; next < queued; next++) {
        const RsmSwitch *parent = &fabric->switches[queue[next]];
        for (uint32_t port = 1; port < parent->port_count; port++) {
            const RsmPeer *peer = &parent->ports[port];
            if (peer->kind == RSM_PEER_SWITCH && !tree[peer->switch_index].is_reached) {
                tree[peer->switch_index] = (struct branch){queue[next], peer->port, (uint8_t)port, 1};
                queue[queued++] = peer->switch_index;
            }
        }
    }
}

/* Every switch sends the LIDs up, but for those between their `home` and the root. */
static void route_lids(const RsmFabric *fabric, const struct branch *tree, uint8_t *tables,
                       size_t home, uint8_t port, uint16_t base, uint8_t lmc)
{
    for (size_t lid = base; base != 0 && lid < base + (1u << lmc); lid++) {
        for (size_t at = 0; at < fabric->switch_count; at++)
            if (tree[at].up)
                tables[at * fabric->table_len + lid] = tree[at].up;
        tables[home * fabric->table_len + lid] = port;
        for (size_t at = home; tree[at].up; at = tree[at].parent)
            tables[tree[at].parent * fabric->table_len + lid] = tree[at].down;
    }
}

static RsmStatus route(void *state, const RsmFabric *fabric, uint8_t *tables, RsmError *error)
{
    (void)state, (void)error;
    if (fabric->switch_count == 0)
        return RSM_OK;
    struct branch *tree = calloc(fabric->switch_count, sizeof *tree);
    uint32_t *queue = calloc(fabric->switch_count, sizeof *queue);
    RsmStatus status = tree && queue ? RSM_OK : RSM_ERROR_OTHER;

    if (status == RSM_OK) {
        grow(fabric, tree, queue);
        for (size_t home = 0; home < fabric->switch_count; home++) {
            const RsmSwitch *at = &fabric->switches[home];
            route_lids(fabric, tree, tables, home, 0, at->lid, at->lmc);
            for (uint32_t port = 1; port < at->port_count; port++) {
                const RsmPeer *peer = &at->ports[port];
                if (peer->kind == RSM_PEER_HOST)
                    route_lids(fabric, tree, tables, home, (uint8_t)port, peer->lid, peer->lmc);
            }
        }
        rsm->log(RSM_LOG_INFO, "tree", "routed along a spanning tree");
    }
    free(tree);
    free(queue);
    return status;
}

static const RsmRouter router = {.size = sizeof router, .route = route};
static const char *const layout[] = RSM_LAYOUT;
static const RsmPlugin plugin = {
    .size = sizeof plugin,
    .layout = layout,
    .name = "tree",
    .description = "Routes along a spanning tree",
    .router = &router,
};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    rsm = host;
    return index == 0 ? &plugin : NULL;
}
