// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * cm listen | cm connect ADDRESS | cm join|stay LOCAL_ADDRESS GROUP
 *
 * Drives the kernel's rdma_cm with no verbs library: address and route resolution, the REQ, REP and RTU of an RC
 * connection, and a multicast join. The queue pair number is made up, so no data follows. `stay` joins, and then
 * prints what the kernel says of the membership.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { ADDR_RESOLVED = 0, ROUTE_RESOLVED = 2, CONNECT_REQUEST = 4, CONNECT_RESPONSE = 5, ESTABLISHED = 9, JOINED = 12 };
enum { RC = 2, UD = 4 };
#define CALL(command, type, ...)                                                                                       \
    call(RDMA_USER_CM_CMD_##command, #command, &(struct type){__VA_ARGS__}, sizeof(struct type))

static int fd;

/* The CM refuses a queue pair number that it has just seen as stale. */
static struct rdma_ucm_conn_param made_up(void) {
    static int count;
    return (struct rdma_ucm_conn_param){.qp_num = (getpid() << 8) + count++, .retry_count = 7, .valid = 1};
}

static void call(int command, const char *name, const void *body, size_t size) {
    struct {
        struct rdma_ucm_cmd_hdr header;
        char body[512];
    } message = {{command, size, 1024}, ""};
    memcpy(message.body, body, size);
    if (write(fd, &message, sizeof message.header + size) < 0) err(1, "%s", name);
}

static struct rdma_ucm_event_resp next_event(void) {
    struct rdma_ucm_event_resp event = {0};
    CALL(GET_EVENT, rdma_ucm_get_event, .response = (size_t)&event);
    return event;
}

static void expect(unsigned kind) {
    struct rdma_ucm_event_resp event = next_event();
    if (event.event != kind || event.status)
        errx(1, "wanted event %u, got %u with status %d", kind, event.event, (int)event.status);
}

static struct sockaddr_in6 address(const char *text) {
    union {
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } out = {.six = {AF_INET, htons(7471), 0, {}, 0}};
    if (inet_pton(AF_INET, text, &out.four.sin_addr) != 1) errx(2, "not an IPv4 address: %s", text);
    return out.six;
}

int main(int argc, char **argv) {
    struct rdma_ucm_create_id_resp made;
    struct rdma_ucm_query_route_resp route;
    int stay = argc == 4 && !strcmp(argv[1], "stay"), join = stay || (argc == 4 && !strcmp(argv[1], "join"));
    if ((fd = open("/dev/infiniband/rdma_cm", O_RDWR)) < 0) err(1, "rdma_cm");
    CALL(CREATE_ID, rdma_ucm_create_id, .uid = 1, .response = (size_t)&made, .ps = join ? RDMA_PS_UDP : RDMA_PS_TCP,
         .qp_type = join ? UD : RC);
    __u32 id = made.id;

    if (join) {
        alarm(20);
        CALL(BIND_IP, rdma_ucm_bind_ip, .addr = address(argv[2]), .id = id);
        CALL(JOIN_IP_MCAST, rdma_ucm_join_ip_mcast, .response = (size_t)&made, .addr = address(argv[3]), .id = id);
        expect(JOINED);
        puts("joined");
        for (alarm(0); stay && !fflush(stdout);) {
            struct rdma_ucm_event_resp event = next_event();
            printf("event %u with status %d\n", event.event, (int)event.status);
        }
    } else if (argc == 3 && !strcmp(argv[1], "connect")) {
        alarm(20);
        CALL(RESOLVE_IP, rdma_ucm_resolve_ip, .dst_addr = address(argv[2]), .id = id, .timeout_ms = 2000);
        expect(ADDR_RESOLVED);
        CALL(RESOLVE_ROUTE, rdma_ucm_resolve_route, .id = id, .timeout_ms = 2000);
        expect(ROUTE_RESOLVED);
        CALL(QUERY_ROUTE, rdma_ucm_query, .response = (size_t)&route, .id = id);
        struct ib_user_path_rec *path = route.ib_route;
        printf("path: P_Key %#x, SL %d, MTU code %d, rate code %d, lifetime %d, reversible %d\n", ntohs(path->pkey),
               path->sl, path->mtu, path->rate, path->packet_life_time, !!path->reversible);
        CALL(CONNECT, rdma_ucm_connect, .conn_param = made_up(), .id = id);
        expect(CONNECT_RESPONSE);
        CALL(ACCEPT, rdma_ucm_accept, .id = id); /* sends the RTU */
    } else if (argc == 2 && !strcmp(argv[1], "listen")) {
        CALL(BIND_IP, rdma_ucm_bind_ip, .addr = address("0.0.0.0"), .id = id);
        CALL(LISTEN, rdma_ucm_listen, .id = id, .backlog = 64);
        for (puts("listening"); !fflush(stdout);) {
            struct rdma_ucm_event_resp event = next_event();
            if (event.event == CONNECT_REQUEST)
                CALL(ACCEPT, rdma_ucm_accept, .uid = 2, .conn_param = made_up(), .id = event.id);
            if (event.event == ESTABLISHED) puts("established");
        }
    } else {
        errx(2, "usage: cm listen | cm connect ADDRESS | cm join|stay LOCAL_ADDRESS GROUP");
    }
}
