/* The embedded manager. */
#include <unistd.h>

#include "check.h"

enum { STANDBY = 2, MASTER = 3, PATIENCE_MS = 100000 };

static RsmManager *started(const RsmContext *context, uint32_t adapter)
{
    RsmPortAttributes port = {.size = sizeof port};
    RsmManager *manager;
    char guid[32];
    OK(rsm_context_port(context, adapter, 1, &port));
    sprintf(guid, "%#llx", (unsigned long long)port.port_guid);
    OK(rsm_manager_new(context, &manager));
    OK(rsm_manager_set(manager, "guid", guid));
    /* The first adapter's manager is the better one. */
    OK(rsm_manager_set(manager, "sm_priority", adapter == 1 ? "9" : "1"));
    OK(rsm_manager_start(manager));
    return manager;
}

static RsmManagerState state_of(const RsmManager *manager)
{
    RsmManagerState state = {.size = sizeof state};
    OK(rsm_manager_state(manager, &state));
    return state;
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ASSERT(file && fputs(text, file) >= 0 && !fclose(file));
}

static void a_snapshot_holds_nodes_ports_links_and_paths(void)
{
    RsmContext *context = simulated();
    RsmManager *manager = started(context, 1);
    RsmSubnetPort port = {.size = sizeof port}, leaf = {.size = sizeof leaf};
    RsmSubnetNode node = {.size = sizeof node};
    RsmSubnetPath path = {.size = sizeof path};
    const RsmSubnet *subnet;
    rsm_context_free(context);
    OK(rsm_manager_wait_up(manager, PATIENCE_MS));
    RsmManagerState state = state_of(manager);
    ASSERT(state.role == MASTER && state.is_up && state.problems == 0);
    OK(rsm_manager_snapshot(manager, &subnet));
    OK(rsm_manager_sweep(manager));
    while (state_of(manager).heavy_sweeps == state.heavy_sweeps)
        usleep(1000);
    rsm_manager_free(manager);

    ASSERT(subnet->node_count(subnet->context) == 14);
    ASSERT(subnet->port_by_guid(subnet->context, state.guid, &port) && port.lid == state.lid);
    ASSERT(subnet->node(subnet->context, port.peer_node, &node) && !strcmp(node.description, "leaf0"));
    ASSERT(subnet->port(subnet->context, port.peer_node, 2, &leaf) && leaf.state == 4);
    ASSERT(subnet->port(subnet->context, leaf.peer_node, leaf.peer_number, &port));
    ASSERT(subnet->path(subnet->context, state.lid, port.lid, &path) && path.hops == 2 && path.rate == 16);
    rsm_snapshot_free(subnet);
}

static void keep(void *user, uint32_t level, const char *text)
{
    (void)level;
    snprintf(user, 256, "%s", text);
}

static void a_bad_file_stops_a_start_and_not_a_running_manager(void)
{
    static char warning[256];
    RsmContext *context = simulated();
    RsmManager *manager;
    RsmPort *port;
    uint16_t index;
    OK(rsm_manager_new(context, &manager));
    FAILS(rsm_manager_sweep(manager), RSM_ERROR_CLOSED, "not running");
    FAILS(rsm_manager_set(manager, "lmc", "8"), RSM_ERROR_INVALID, "lmc");
    FAILS(rsm_manager_set(manager, "no_such", "8"), RSM_ERROR_INVALID, "no_such");
    OK(rsm_manager_set_file(manager, "opensm.conf"));
    OK(rsm_manager_set_state_folder(manager, "state"));
    write_file("opensm.conf", "partition_config_file partitions.conf\nlog_file unused.log\n");
    write_file("partitions.conf", "\nblue=0x11 : 0xZZ;\n");
    FAILS(rsm_manager_start(manager), RSM_ERROR_INVALID, "partitions.conf:2: ");

    write_file("partitions.conf", "");
    OK(rsm_log_to_callback(keep, warning, RSM_LOG_WARN));
    OK(rsm_manager_start(manager));
    OK(rsm_log_to_callback(keep, warning, 0));
    ASSERT(strstr(warning, "does not act on log_file"));
    FAILS(rsm_manager_start(manager), RSM_ERROR_BUSY, "already");
    OK(rsm_manager_wait_up(manager, PATIENCE_MS));
    write_file("partitions.conf", "blue=0x11 : 0xZZ;\n");
    ASSERT(state_of(manager).problems == 0);
    FAILS(rsm_manager_reload(manager), RSM_ERROR_INVALID, "partitions.conf:1: ");
    ASSERT(state_of(manager).problems == 1);
    ASSERT(state_of(manager).is_up);

    write_file("partitions.conf", "blue=0x11 : ALL=full;\n");
    OK(rsm_manager_reload(manager));
    OK(rsm_port_open(context, "sim1", &port));
    while (rsm_port_find_pkey(port, 0x8011, &index) != RSM_OK)
        ASSERT(!usleep(1000) && !rsm_port_refresh_pkeys(port));
    OK(rsm_manager_stop(manager));
    ASSERT(access("state/guid2lid", R_OK) == 0);
    rsm_port_close(port);
    rsm_manager_free(manager);
    rsm_context_free(context);
}

static void a_stop_hands_over_and_a_restart_takes_back(void)
{
    RsmContext *context = simulated();
    RsmManager *first = started(context, 1), *second, *third;
    OK(rsm_manager_wait_up(first, PATIENCE_MS));
    OK(rsm_manager_new(context, &third));
    ASSERT(rsm_manager_start(third) == RSM_ERROR_BUSY);
    second = started(context, 2);
    while (state_of(second).role != STANDBY)
        usleep(1000);
    FAILS(rsm_manager_wait_up(second, 0), RSM_ERROR_TIMED_OUT, "standby");
    OK(rsm_manager_stop(first));
    OK(rsm_manager_wait_up(second, PATIENCE_MS));
    OK(rsm_manager_start(first));
    OK(rsm_manager_wait_up(first, PATIENCE_MS));

    /* The sweep of its first time as master does not make it up again. */
    uint64_t earlier_sweeps = state_of(second).heavy_sweeps;
    RsmManagerState state;
    OK(rsm_manager_stop(first));
    while (!(state = state_of(second)).is_up)
        ;
    ASSERT(state.heavy_sweeps > earlier_sweeps);
    rsm_manager_free(third);
    rsm_manager_free(second);
    rsm_manager_free(first);
    rsm_context_free(context);
}

static void a_table_that_overran_is_received_whole(void)
{
    const RsmSend how = {.size = sizeof how, .flags = RSM_SEND_TO_SM, .retries = 60};
    RsmContext *context = simulated();
    RsmManager *manager = started(context, 1);
    RsmReceived received = {.size = sizeof received};
    RsmTable table = {.size = sizeof table};
    uint8_t mad[256] = {0}, *whole;
    RsmPort *port;
    OK(rsm_manager_wait_up(manager, PATIENCE_MS));
    OK(rsm_port_open(context, "sim1", &port));
    put_header(mad, SA, 2, GET_TABLE, 0x11);
    ASSERT(rsm_port_request(port, &how, mad, 256, mad, 256, &received) == RSM_ERROR_OVERRUN);
    ASSERT(received.len == 56 + 14 * 112 && received.kind == RSM_RECEIVED_TOO_LARGE);
    OK(rsm_port_receive_alloc(port, 0, &whole, &received));
    ASSERT(!rsm_table_read(whole, received.len, &table) && table.count == 14);
    rsm_mad_free(whole);
    rsm_port_close(port);
    rsm_manager_free(manager);
    rsm_context_free(context);
}

static void keep_answer(void *user, const char *text)
{
    snprintf(user, 256, "%s", text);
}

static void a_service_runs_and_takes_commands(void)
{
    RsmContext *context = simulated();
    RsmManager *manager;
    char answer[256];
    OK(rsm_manager_new(context, &manager));
    OK(rsm_manager_set(manager, "plugin", "./service.so"));
    OK(rsm_manager_set(manager, "pulse.interval_ms", "7"));
    OK(rsm_manager_start(manager));
    do
        OK(rsm_manager_ask_service(manager, "pulse count", 0, keep_answer, answer));
    while (answer[0] == '0');
    ASSERT(strstr(answer, "answers, 7 ms apart"));
    FAILS(rsm_manager_ask_service(manager, "nobody count", 0, keep_answer, answer), RSM_ERROR_INVALID, "no service is named");
    rsm_manager_free(manager);
    rsm_context_free(context);
}

CASES(CASE(a_service_runs_and_takes_commands), CASE(a_snapshot_holds_nodes_ports_links_and_paths), CASE(a_bad_file_stops_a_start_and_not_a_running_manager),
      CASE(a_stop_hands_over_and_a_restart_takes_back), CASE(a_table_that_overran_is_received_whole))
