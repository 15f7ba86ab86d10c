/*
 * A small subnet manager that opens librsm with dlopen. It discovers the fabric, gives out LIDs,
 * writes sound routes and takes every link to Active, once. It has no SA and holds no election, so
 * run it only where there is no other manager.
 *
 *   manager sim sim.fabric=ft2:4
 *   manager umad
 */
#include <dlfcn.h>
#include <rsm.h>

#define FUNCTIONS(EACH)                                                                          \
    EACH(rsm_version_level) EACH(rsm_last_error) EACH(rsm_context_new) EACH(rsm_context_free)    \
    EACH(rsm_context_load) EACH(rsm_context_set_option) EACH(rsm_context_use_transport)          \
    EACH(rsm_port_open) EACH(rsm_port_close) EACH(rsm_port_discover) EACH(rsm_port_request_all)  \
    EACH(rsm_snapshot_directed_path) EACH(rsm_snapshot_free) EACH(rsm_route) EACH(rsm_verify)
#define POINTER(name) __typeof__(name) *name;
static struct { FUNCTIONS(POINTER) } librsm;
#define CALL(function) librsm.function

#include "example.h"

enum { BLOCK = RSM_LINEAR_FORWARDING_TABLE_ENTRIES };

static const RsmSend how = {.size = sizeof how, .timeout_ms = 200, .retries = 7};

struct port {
    RsmSubnetPort found;
    RsmDirectedPath path;
    struct port *far;
    /* Whether it takes a LID: an adapter's port, or port 0 of a switch. */
    int is_end;
    uint16_t lid;
};

struct node {
    RsmSubnetNode found;
    /* By number. One that was not found has size 0. */
    struct port *ports;
    uint32_t switch_index;
};

struct manager {
    RsmPort *own;
    struct node *nodes;
    size_t node_limit, switch_count, table_len;
    uint16_t own_lid, top_lid;
    /* The SMPs that go out together. */
    uint8_t (*mads)[RSM_MAD_SIZE];
    size_t mad_count, mad_room;
};

#define EACH_NODE(manager, node) \
    for (struct node *node = (manager)->nodes; node < (manager)->nodes + (manager)->node_limit; node++)
#define EACH_SWITCH(manager, node) \
    EACH_NODE(manager, node) if (node->found.node_type == RSM_NODE_TYPE_SWITCH)
#define EACH_PORT(node, port)                                                                   \
    for (struct port *port = node->ports; port && port <= node->ports + node->found.port_count; \
         port++)                                                                                \
        if (port->found.size)

static void give_up(const char *why)
{
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        give_up("there is no memory");
    return memory;
}

static void open_librsm(void)
{
    void *library = dlopen("librsm.so.1", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) && (*(void **)&librsm.name = dlsym(library, #name))
    if (!(library FUNCTIONS(FIND)))
        give_up(dlerror());
    if (librsm.rsm_version_level() < RSM_VERSION_LEVEL)
        give_up("librsm is older than this program");
}

/* Adds an SMP for a port's device to those that go out together, and returns its attribute. */
static uint8_t *add(struct manager *manager, const struct port *port, uint8_t method,
                    uint16_t attribute, uint32_t modifier)
{
    if (manager->mad_count == manager->mad_room) {
        manager->mad_room = 2 * manager->mad_room + 64;
        if (!(manager->mads = realloc(manager->mads, manager->mad_room * RSM_MAD_SIZE)))
            give_up("there is no memory");
    }
    return rsm_smp_directed(manager->mads[manager->mad_count++], method, attribute, modifier,
                            port->path.ports, port->path.hops);
}

/* The replies stay in `mads` until the next `add`. */
static void send_all(struct manager *manager)
{
    RsmStatus *results = zeroed(manager->mad_count, sizeof *results);
    if (manager->mad_count > 0)
        CHECK(librsm.rsm_port_request_all(manager->own, &how, manager->mads[0], manager->mad_count,
                                          results));
    manager->mad_count = 0;
    free(results);
}

static void discover(struct manager *manager)
{
    const RsmSubnet *subnet;
    size_t left_out;
    CHECK(librsm.rsm_port_discover(manager->own, &how, 0, &subnet, &left_out));
    manager->node_limit = subnet->index_limit(subnet->context);
    manager->nodes = zeroed(manager->node_limit, sizeof *manager->nodes);
    EACH_NODE(manager, node) {
        uint32_t index = (uint32_t)(node - manager->nodes);
        node->found.size = sizeof node->found;
        if (!subnet->node(subnet->context, index, &node->found))
            continue;
        int is_switch = node->found.node_type == RSM_NODE_TYPE_SWITCH;
        if (is_switch)
            node->switch_index = (uint32_t)manager->switch_count++;
        node->ports = zeroed(node->found.port_count + 1u, sizeof *node->ports);
        for (unsigned number = !is_switch; number <= node->found.port_count; number++) {
            struct port *port = &node->ports[number];
            RsmSubnetPort found = {.size = sizeof found};
            if (!subnet->port(subnet->context, index, (uint8_t)number, &found))
                continue;
            CHECK(librsm.rsm_snapshot_directed_path(subnet, index, found.number, &port->path));
            port->found = found;
            port->is_end = !is_switch || number == 0;
        }
    }
    EACH_NODE(manager, node) EACH_PORT(node, port) {
        if (port->found.peer_node != RSM_NO_NODE)
            port->far = &manager->nodes[port->found.peer_node].ports[port->found.peer_number];
    }
    librsm.rsm_snapshot_free(subnet);
}

/* A port keeps its LID, unless another has it too. */
static void give_lids(struct manager *manager)
{
    uint8_t *is_taken = zeroed(RSM_LID_LAST_UNICAST + 1, 1);
    uint16_t next = 1;
    EACH_NODE(manager, node) EACH_PORT(node, port) {
        uint16_t held = port->found.lid;
        if (port->is_end && held != 0 && held <= RSM_LID_LAST_UNICAST && !is_taken[held])
            is_taken[port->lid = held] = 1;
    }
    EACH_NODE(manager, node) EACH_PORT(node, port) {
        for (; port->is_end && port->lid == 0; next++) {
            if (next > RSM_LID_LAST_UNICAST)
                give_up("there are more ports than LIDs");
            port->lid = is_taken[next] ? 0 : next;
        }
        if (port->is_end && port->path.hops == 0)
            manager->own_lid = port->lid;
        if (port->lid > manager->top_lid)
            manager->top_lid = port->lid;
    }
    manager->table_len = (manager->top_lid / BLOCK + 1u) * BLOCK;
    free(is_taken);
}

static RsmPeer peer_of(const struct manager *manager, const struct port *port)
{
    RsmPeer peer = {.kind = RSM_PEER_NONE};
    if (port->far) {
        peer.kind = port->far->is_end ? RSM_PEER_HOST : RSM_PEER_SWITCH;
        peer.guid = port->far->found.guid;
        peer.lid = port->far->lid;
        peer.switch_index = manager->nodes[port->found.peer_node].switch_index;
        peer.port = port->found.peer_number;
        peer.rate = port->found.rate;
    }
    return peer;
}

static uint8_t *route(const struct manager *manager)
{
    RsmSwitch *switches = zeroed(manager->switch_count, sizeof *switches);
    uint8_t *tables = zeroed(manager->switch_count, manager->table_len);
    RsmVerdict verdict = {.size = sizeof verdict};
    const RsmFabric fabric = {.size = sizeof fabric,
                              .switches = switches,
                              .switch_count = manager->switch_count,
                              .table_len = manager->table_len,
                              .manager_lid = manager->own_lid};
    EACH_SWITCH(manager, node) {
        RsmPeer *peers = zeroed(node->found.port_count + 1u, sizeof *peers);
        EACH_PORT(node, port) peers[port->found.number] = peer_of(manager, port);
        switches[node->switch_index] = (RsmSwitch){.guid = node->found.guid,
                                                   .name = node->found.description,
                                                   .ports = peers,
                                                   .port_count = node->found.port_count + 1u,
                                                   .lid = node->ports[0].lid};
    }
    CHECK(librsm.rsm_route(&fabric, "", tables));
    /* A manager with routes of its own would do this too, before it writes them. */
    CHECK(librsm.rsm_verify(&fabric, tables, &verdict));
    if (verdict.unreachable > 0 || verdict.loop_links > 0)
        give_up("the routes are not sound");
    for (size_t index = 0; index < manager->switch_count; index++)
        free((void *)(uintptr_t)switches[index].ports);
    free(switches);
    return tables;
}

static void write_routes(struct manager *manager, const uint8_t *tables)
{
    uint8_t(*infos)[RSM_SWITCH_INFO_SIZE] = zeroed(manager->switch_count, sizeof *infos);
    EACH_SWITCH(manager, node) add(manager, node->ports, RSM_METHOD_GET, RSM_ATTR_SWITCH_INFO, 0);
    send_all(manager);
    for (size_t index = 0; index < manager->switch_count; index++)
        memcpy(infos[index], rsm_smp_data(manager->mads[index]), sizeof *infos);

    EACH_SWITCH(manager, node) {
        uint8_t *info = add(manager, node->ports, RSM_METHOD_SET, RSM_ATTR_SWITCH_INFO, 0);
        memcpy(info, infos[node->switch_index], sizeof *infos);
        rsm_switch_info_set_linear_fdb_top(info, manager->top_lid);
    }
    send_all(manager);
    EACH_SWITCH(manager, node) {
        const uint8_t *table = tables + node->switch_index * manager->table_len;
        for (uint32_t block = 0; block < manager->table_len / BLOCK; block++)
            memcpy(add(manager, node->ports, RSM_METHOD_SET, RSM_ATTR_LINEAR_FORWARDING_TABLE, block),
                   table + block * BLOCK, BLOCK);
    }
    send_all(manager);
    free(infos);
}

static uint8_t least(uint8_t one, uint8_t other)
{
    return one < other ? one : other;
}

/* Writes each port's settings, and takes the links that are short of `state` there. */
static void write_ports(struct manager *manager, uint8_t state)
{
    EACH_NODE(manager, node) EACH_PORT(node, port) {
        int advances = port->far && port->found.state < state;
        if (state == RSM_PORT_STATE_NO_CHANGE ? !port->is_end && !port->far : !advances)
            continue;
        uint8_t *info = add(manager, port, RSM_METHOD_SET, RSM_ATTR_PORT_INFO, port->found.number);
        memcpy(info, port->found.port_info, RSM_PORT_INFO_SIZE);
        rsm_port_info_set_state(info, state);
        /* In these fields 0 asks for no change, and what was read might start the link again. */
        rsm_port_info_set_physical_state(info, RSM_PHYSICAL_STATE_NO_CHANGE);
        rsm_port_info_set_link_down_default_state(info, RSM_PHYSICAL_STATE_NO_CHANGE);
        rsm_port_info_set_width_enabled(info, 0);
        rsm_port_info_set_speed_enabled(info, 0);
        rsm_port_info_set_speed_ext_enabled(info, 0);
        if (port->is_end) {
            rsm_port_info_set_gid_prefix(info, RSM_DEFAULT_PREFIX);
            rsm_port_info_set_lid(info, port->lid);
            rsm_port_info_set_lmc(info, 0);
            rsm_port_info_set_master_sm_lid(info, manager->own_lid);
        }
        if (port->far && port->found.state < RSM_PORT_STATE_ACTIVE) {
            const uint8_t *far = port->far->found.port_info;
            rsm_port_info_set_neighbor_mtu(
                info, least(rsm_port_info_mtu_cap(info), rsm_port_info_mtu_cap(far)));
            rsm_port_info_set_operational_vls(info, RSM_LANES_ONE);
        }
    }
    send_all(manager);
}

int main(int argc, char **argv)
{
    struct manager manager = {0};

    open_librsm();
    RsmContext *context = context_from(argc, argv);
    CHECK(librsm.rsm_port_open(context, "", &manager.own));

    discover(&manager);
    give_lids(&manager);
    uint8_t *tables = route(&manager);
    /* No link carries traffic before every LID and table is in place. */
    write_ports(&manager, RSM_PORT_STATE_NO_CHANGE);
    write_routes(&manager, tables);
    write_ports(&manager, RSM_PORT_STATE_ARMED);
    write_ports(&manager, RSM_PORT_STATE_ACTIVE);
    printf("the subnet is up: %zu switches, LIDs up to %u\n", manager.switch_count, manager.top_lid);

    EACH_NODE(&manager, node) free(node->ports);
    free(manager.nodes);
    free(manager.mads);
    free(tables);
    librsm.rsm_port_close(manager.own);
    librsm.rsm_context_free(context);
    return 0;
}
