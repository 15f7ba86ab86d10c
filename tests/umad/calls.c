/* What a program may expect of libibumad and the kernel behind it: `calls SCENARIO`.
 *
 * It runs under `rsm exec` on two Active adapters, sim0 and sim1, of a fabric with no manager.
 */
#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAD = 256, HEADER = 24, SA_HEADER = 56, LONG_MS = 100000, IS_SM = 2 };
enum { SA = 3, PLAIN = 9, VENDOR = 0x30, DIRECTED = 0x81 };
enum { GET = 1, SET = 2, SEND = 3, GET_TABLE = 0x12, RESPONSE = 0x80 };

#define CHECK(condition) check(condition, #condition, __LINE__)
static void check(int holds, const char *text, int line) {
    if (holds) return;
    fprintf(stderr, "calls.c:%d: %s (errno %d)\n", line, text, errno);
    exit(1);
}

/* A header and a MAD, with room for a table. */
static union {
    ib_user_mad_t umad;
    uint8_t bytes[64 + (1 << 20)];
} buffer;
static ib_user_mad_t *const umad = &buffer.umad;
static uint8_t *const mad = buffer.bytes + 64;

static int near, far, far_lid;

static umad_port_t port_of(const char *adapter) {
    umad_port_t port;
    CHECK(umad_get_port(adapter, 1, &port) == 0);
    CHECK(port.pkeys_size > 0 && port.pkeys[0] == 0xFFFF);
    umad_release_port(&port);
    return port;
}

static void open_both(void) {
    near = umad_open_port("sim0", 1);
    far = umad_open_port("sim1", 1);
    far_lid = port_of("sim1").base_lid;
    CHECK(near >= 0 && far >= 0 && far_lid > 0);
}

/* With method 0, a pure client. */
static int agent_for(int fd, int class, int method) {
    long mask[16 / sizeof(long)] = {1L << method};
    return umad_register(fd, class, 1, class == SA, method ? mask : NULL);
}

static uint64_t tid(void) {
    uint64_t value;
    memcpy(&value, mad + 8, 8);
    return be64toh(value);
}

static void prepare(int class, int method, uint64_t id) {
    memset(&buffer, 0, 64 + MAD);
    memcpy(mad, (uint8_t[]){1, class, 1, method}, 4);
    memcpy(mad + 8, &(uint64_t){htobe64(id)}, 8);
    umad_set_addr(umad, far_lid, 1, 0, 0);
}

static int ask(int agent, int class, int method, uint64_t id, int timeout_ms, int retries) {
    prepare(class, method, id);
    return umad_send(near, agent, umad, MAD, timeout_ms, retries);
}

/* Waits for a message to this agent, and returns its length. */
static int take(int fd, int agent) {
    int length = sizeof buffer - 64;
    CHECK(umad_recv(fd, umad, &length, LONG_MS) == agent);
    return length;
}

static void reply(int agent, int length) {
    mad[3] |= RESPONSE;
    CHECK(umad_send(far, agent, umad, length, 0, 0) == 0);
}

/* A whole exchange. Nothing overtakes, so whatever was on its way would be taken first. */
static void nothing_else_came(int client, int server) {
    CHECK(ask(client, PLAIN, GET, 999, LONG_MS, 0) == 0);
    CHECK(take(far, server) == MAD && (uint32_t)tid() == 999);
    reply(server, MAD);
    CHECK(take(near, client) == MAD && (uint32_t)tid() == 999 && umad_status(umad) == 0);
}

/* As rdma-core 56 declares them. An older libibumad lacks them, so they are looked up. */
struct pair {
    char smi_name[UMAD_CA_NAME_LEN];
    uint32_t smi_port;
    char gsi_name[UMAD_CA_NAME_LEN];
    uint32_t gsi_port;
};

static void pairs(void) {
    void *program = dlopen(NULL, RTLD_NOW);
    int (*list)(struct pair *, size_t) = dlsym(program, "umad_get_smi_gsi_pairs");
    int (*find)(const char *, uint8_t, struct pair *, unsigned) = dlsym(program, "umad_get_smi_gsi_pair_by_ca_name");
    struct pair all[4] = {0}, one = {0};
    CHECK(list && list(all, 1) == 1 && !all[1].smi_name[0] && list(all, 4) == 2);
    CHECK(!strcmp(all[1].smi_name, "sim1") && !strcmp(all[1].gsi_name, "sim1"));
    CHECK(all[1].smi_port == 1 && all[1].gsi_port == 1);
    CHECK(find && find(NULL, 0, &one, 1) == 0 && !memcmp(&one, &all[0], sizeof one));
    CHECK(find("sim1", 1, &one, 0) == 0 && !memcmp(&one, &all[1], sizeof one));
    CHECK(find("sim1", 2, &one, 0) < 0 && find("mlx5_0", 0, &one, 0) < 0);
}

static void adapters(void) {
    char names[4][UMAD_CA_NAME_LEN];
    __be64 guids[2];
    umad_ca_t adapter;
    umad_port_t port;
    CHECK(umad_get_cas_names(names, 4) == 2 && !strcmp(names[1], "sim1"));
    CHECK(umad_get_ca("sim1", &adapter) == 0 && adapter.numports == 1 && adapter.node_type == 1);
    port = *adapter.ports[1];
    CHECK(port.state == 4 && port.phys_state == 5 && port.rate == 100 && port.sm_lid > 0);
    CHECK(be64toh(port.gid_prefix) == 0xFE80ull << 48 && !strcmp(port.link_layer, "InfiniBand"));
    CHECK(umad_get_ca_portguids("sim1", guids, 2) == 2 && guids[0] == 0 && guids[1] == port.port_guid);
    CHECK(be64toh(port.port_guid) == be64toh(adapter.node_guid) + 1 && umad_release_ca(&adapter) == 0);
    CHECK(umad_get_port("mlx5_0", 1, &port) == -ENODEV && umad_open_port("sim0", 2) < 0);
    pairs();
    CHECK(umad_size() == 56);
    open_both();
    CHECK(umad_size() == 64 && umad_get_mad(umad) == mad);
}

static void registrations(void) {
    open_both();
    CHECK(umad_register(near, 0x50, 1, 0, NULL) == -EPERM && errno == EINVAL);
    CHECK(umad_register(near, PLAIN, 1, 1, NULL) == -EPERM && errno == EINVAL);
    struct umad_reg_attr no_oui = {.mgmt_class = VENDOR, .mgmt_class_version = 1};
    CHECK(umad_register2(near, &no_oui, &(uint32_t){0}) == EINVAL);

    int second = umad_open_port("sim0", 1), owner = agent_for(near, PLAIN, GET);
    CHECK(owner >= 0 && agent_for(second, PLAIN, GET) == -EPERM && errno == EINVAL);
    CHECK(agent_for(second, PLAIN, SET) >= 0 && agent_for(far, PLAIN, GET) >= 0);
    CHECK(umad_unregister(near, owner) == 0 && umad_unregister(near, owner) < 0);
    CHECK(agent_for(second, PLAIN, GET) >= 0);
    CHECK(umad_close_port(second) == 0 && agent_for(near, PLAIN, GET) >= 0);
    for (int count = 1; count < 32; count++) CHECK(agent_for(near, PLAIN, 0) >= 0);
    CHECK(agent_for(near, PLAIN, 0) == -EPERM && errno == ENOMEM);
}

static void methods(void) {
    open_both();
    int client = agent_for(near, PLAIN, 0), getter = agent_for(far, PLAIN, GET);
    CHECK(ask(client, PLAIN, SEND, 1, 0, 0) == 0 && ask(client, PLAIN, SET, 2, LONG_MS, 0) == 0);
    CHECK(take(near, client) == MAD && (uint32_t)tid() == 2 && mad[3] == (RESPONSE | GET) && mad[5] == 0x0C);
    nothing_else_came(client, getter);
    int setter = agent_for(far, PLAIN, SET);
    CHECK(ask(client, PLAIN, SET, 3, 0, 0) == 0 && take(far, setter) == MAD);
    CHECK(be16toh(umad->addr.lid) == port_of("sim0").base_lid && be32toh(umad->addr.qpn) == 1);

    int vendor = agent_for(far, VENDOR, GET), asker = agent_for(near, VENDOR, 0);
    CHECK(ask(asker, VENDOR, GET, 4, LONG_MS, 0) == 0 && take(near, asker) == MAD && mad[5] == 0x0C);
    prepare(VENDOR, GET, 5);
    memcpy(mad + 37, (uint8_t[]){0x00, 0x14, 0x05}, 3);
    CHECK(umad_send(near, asker, umad, MAD, 0, 0) == 0 && take(far, vendor) == MAD);
}

static void transactions(void) {
    const uint64_t id = 0xABCDEF0100000007;
    open_both();
    int server = agent_for(far, PLAIN, GET), clients[] = {agent_for(near, PLAIN, 0), agent_for(near, PLAIN, 0)};
    for (int turn = 0; turn < 2; turn++) {
        prepare(PLAIN, GET, id);
        mad[100] = turn;
        CHECK(umad_send(near, clients[turn], umad, MAD, LONG_MS, 0) == 0);
    }
    CHECK(ask(clients[0], PLAIN, GET, id, LONG_MS, 0) == -EIO && errno == EINVAL);
    for (int turn = 0; turn < 2; turn++) {
        CHECK(take(far, server) == MAD && tid() >> 32 != id >> 32);
        reply(server, MAD);
        reply(server, MAD);
        CHECK(take(near, clients[turn]) == MAD && mad[100] == turn);
        CHECK((uint32_t)tid() == 7 && tid() >> 32 != id >> 32);
    }
    CHECK(ask(clients[0], PLAIN, GET, 8, 0, 0) == 0 && take(far, server) == MAD);
    reply(server, MAD);
    nothing_else_came(clients[0], server);

    prepare(PLAIN, GET, 9);
    CHECK(umad_send(near, clients[0], umad, 35, 0, 0) == -EIO && errno == EINVAL);
    CHECK(umad_send(near, clients[0], umad, MAD + 1, 0, 0) == -EIO && errno == EINVAL);
    CHECK(umad_send(near, 31, umad, MAD, 0, 0) == -EIO && errno == EINVAL);
}

static void timeouts(void) {
    open_both();
    int server = agent_for(far, PLAIN, GET), client = agent_for(near, PLAIN, 0);
    CHECK(ask(client, PLAIN, GET, 1, 20, 3) == 0);
    CHECK(take(near, client) == HEADER && umad_status(umad) == ETIMEDOUT && (uint32_t)tid() == 1);
    CHECK(be16toh(umad->addr.lid) == far_lid && mad[3] == GET);
    for (int copy = 0; copy < 4; copy++) CHECK(take(far, server) == MAD && (uint32_t)tid() == 1);
    reply(server, MAD);
    nothing_else_came(client, server);

    /* The answer to a resend counts. */
    CHECK(ask(client, PLAIN, GET, 2, 200, 500) == 0 && take(far, server) == MAD && take(far, server) == MAD);
    reply(server, MAD);
    CHECK(take(near, client) == MAD && umad_status(umad) == 0 && (uint32_t)tid() == 2);
}

static void tables(void) {
    const int sizes[] = {SA_HEADER, SA_HEADER + 112, SA_HEADER + 112 * 9000};
    open_both();
    int server = agent_for(far, SA, GET_TABLE), client = agent_for(near, SA, 0);
    for (int turn = 0; turn < 3; turn++) {
        int size = sizes[turn], length = MAD;
        CHECK(ask(client, SA, GET_TABLE, turn, LONG_MS, 0) == 0 && take(far, server) == MAD);
        mad[26] = 1; /* RMPP is active. */
        for (int at = SA_HEADER; at < size; at++) mad[at] = at % 251;
        reply(server, size);
        memset(mad, 0, size);
        if (size > MAD) CHECK(umad_recv(near, umad, &length, LONG_MS) == -ENOSPC && length == size);
        CHECK(umad_recv(near, umad, &length, LONG_MS) == client && length == size);
        for (int at = SA_HEADER; at < size; at++) CHECK(mad[at] == at % 251);
    }
}

static void waiting(void) {
    int length = MAD;
    open_both();
    int server = agent_for(far, PLAIN, GET), client = agent_for(near, PLAIN, 0), poller = epoll_create1(0);
    struct pollfd watched = {.fd = umad_get_fd(far), .events = POLLIN};
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, watched.fd, &event) == 0);
    for (int turn = 0; turn < 3; turn++) {
        CHECK(poll(&watched, 1, 0) == 0 && umad_recv(far, umad, &length, 0) == -EAGAIN);
        CHECK(umad_recv(far, umad, &length, 10) == -ETIMEDOUT && umad_poll(far, 10) == -ETIMEDOUT);
        CHECK(ask(client, PLAIN, GET, turn, 0, 0) == 0);
        CHECK(epoll_wait(poller, &event, 1, LONG_MS) == 1 && poll(&watched, 1, 0) == 1 && umad_poll(far, 0) == 0);
        CHECK(umad_recv(far, umad, &length, 0) == server);
    }
}

static void *receive_for_ever(void *length) {
    umad_recv(far, umad, length, -1);
    return NULL;
}

static void ignore(int number) { (void)number; }

static void interruptions(void) {
    int length = MAD;
    pthread_t thread;
    void *result;
    open_both();
    int server = agent_for(far, PLAIN, GET), client = agent_for(near, PLAIN, 0);
    CHECK(pthread_create(&thread, NULL, receive_for_ever, &length) == 0);
    usleep(20000);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    nothing_else_came(client, server);

    signal(SIGALRM, ignore);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    CHECK(umad_recv(far, umad, &length, -1) == -EIO && errno == EINTR);
}

static int open_issm(int flags) {
    char path[256];
    CHECK(umad_get_issm_path("sim0", 1, path, sizeof path) == 0);
    return open(path, O_RDWR | flags);
}

static int is_sm(void) { return be32toh(port_of("sim0").capmask) & IS_SM; }

static void issm(void) {
    CHECK(!is_sm());
    int held = open_issm(0), copy = dup(held);
    CHECK(held >= 0 && is_sm() && open_issm(O_NONBLOCK) == -1 && errno == EAGAIN);
    CHECK(close(held) == 0 && is_sm());
    CHECK(close(copy) == 0 && !is_sm() && open_issm(O_NONBLOCK) >= 0 && is_sm());
}

/* Keeps what a manager would hold, until it is killed or the simulator goes. */
static void hold(void) {
    int length = MAD;
    open_both();
    CHECK(agent_for(near, SA, GET) >= 0 && open_issm(0) >= 0);
    puts("held");
    fflush(stdout);
    CHECK(umad_recv(near, umad, &length, -1) == -EIO);
}

/* Runs beside `hold`, and then waits for its end. */
static void succeed(void) {
    open_both();
    CHECK(agent_for(near, SA, GET) == -EPERM && errno == EINVAL);
    CHECK(open_issm(O_NONBLOCK) == -1 && errno == EAGAIN);
    puts("refused");
    fflush(stdout);
    CHECK(open_issm(0) >= 0 && agent_for(near, SA, GET) >= 0);
}

/* No process asks before all have a port open, and all use one transaction ID. */
static void crowd(void) {
    enum { PROCESSES = 250 };
    int all_open[2], status;
    CHECK(pipe(all_open) == 0);
    for (int index = 0; index < PROCESSES; index++) {
        if (fork()) continue;
        near = umad_open_port("sim0", 1);
        int agent = agent_for(near, DIRECTED, 0);
        CHECK(agent >= 0 && close(all_open[1]) == 0 && read(all_open[0], &status, 1) == 0);
        prepare(DIRECTED, GET, 1);
        mad[7] = mad[129] = 1;     /* one hop, through port 1 */
        mad[17] = 0x10;            /* NodeDescription */
        mad[255] = index;          /* a part of the return path that is not used */
        memset(mad + 32, 0xFF, 4); /* DrSLID and DrDLID */
        umad_set_addr(umad, 0xFFFF, 0, 0, 0);
        CHECK(umad_send(near, agent, umad, MAD, LONG_MS, 0) == 0 && take(near, agent) == MAD);
        CHECK(!strcmp((char *)mad + 64, "leaf0") && mad[255] == index);
        exit(0);
    }
    close(all_open[1]);
    for (int index = 0; index < PROCESSES; index++) CHECK(wait(&status) > 0 && status == 0);
}

#define SCENARIO(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    SCENARIO(adapters), SCENARIO(registrations), SCENARIO(methods), SCENARIO(transactions),
    SCENARIO(timeouts), SCENARIO(tables),        SCENARIO(waiting), SCENARIO(interruptions),
    SCENARIO(issm),     SCENARIO(hold),          SCENARIO(succeed), SCENARIO(crowd),
};

int main(int argc, char **argv) {
    for (size_t index = 0; argc == 2 && index < sizeof scenarios / sizeof *scenarios; index++) {
        if (strcmp(argv[1], scenarios[index].name)) continue;
        scenarios[index].run();
        return 0;
    }
    return 2;
}
