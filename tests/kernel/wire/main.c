// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * wire SPINES LEAVES HOSTS_PER_LEAF KERNEL_HOSTS
 *
 * A two-level fat tree. Host hN hangs on leaf N % LEAVES. The first KERNEL_HOSTS are adapters in this kernel; the rest
 * only answer SMPs. A leaf's first ports go to the spines. Commands come on standard input, and the log goes to
 * standard output.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "wire.h"

#define MAX_KERNEL_HOSTS 32

static struct node *nodes; /* hosts first */
static int node_count, kernel_hosts;

/* Seconds since boot, as in /proc/uptime. */
double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%9.3f ", now());
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void add_nodes(const char *kind, int count, uint64_t first_guid, int port_count) {
    for (int i = 0; i < count; i++) {
        struct node *node = &nodes[node_count++];
        *node =
            (struct node){.is_switch = *kind != 'h', .port_count = port_count, .fd = -1, .guid = first_guid + 16 * i};
        snprintf(node->name, sizeof node->name, "%s%d", kind, i);
        node->ports = calloc(port_count + 1, sizeof *node->ports);
        if (node->is_switch) {
            node->lft = malloc(UNICAST_LIDS);
            node->mft = calloc(MULTICAST_LIDS, sizeof *node->mft);
        }
        power_on(node);
    }
}

static void cable(struct port *a, struct port *b) {
    a->cable = b;
    b->cable = a;
    train(a);
}

static void plug(struct node *host) {
    if ((host->fd = open("/dev/vhca", O_RDWR)) < 0) err(1, "/dev/vhca");
    tell_kernel(host, false);
}

static void restart(struct node *node, bool pulled) {
    power_on(node);
    for (int number = 1; number <= node->port_count; number++) {
        node->ports[number].pulled = pulled;
        train(&node->ports[number]);
    }
}

static void command(const char *line) {
    char verb[16] = "", name[16] = "";
    int number = 1;
    struct node *node = NULL;
    sscanf(line, "%15s %15s %d", verb, name, &number);
    for (int i = 0; i < node_count; i++)
        if (!strcmp(nodes[i].name, name)) node = &nodes[i];
    bool has_port = node && number >= 1 && number <= node->port_count;
    note("> %s", line);

    if (!strcmp(verb, "counters")) {
        print_counters();
    } else if (!strcmp(verb, "loss")) { /* percent of the packets for QP1 */
        gsi_loss = atof(name) / 100;
    } else if (has_port && (!strcmp(verb, "pull") || !strcmp(verb, "restore"))) {
        node->ports[number].pulled = *verb == 'p';
        train(&node->ports[number]);
    } else if (node && !strcmp(verb, "mute")) {
        node->muted = true;
    } else if (node && !strcmp(verb, "reset") && node->is_switch) {
        restart(node, false);
    } else if (node && !strcmp(verb, "unplug") && node->fd >= 0) { /* as if the driver were unloaded */
        restart(node, true); /* first, or close would wait for the SA to answer IPoIB's leaves */
        close(node->fd);
        node->fd = -1;
    } else if (node && !strcmp(verb, "plug") && node->fd < 0 && node < nodes + kernel_hosts) {
        restart(node, false);
        plug(node);
    } else if (strcmp(verb, "mark")) {
        note("bad command");
    }
}

static void read_commands(void) {
    char text[4096];
    ssize_t size = read(0, text, sizeof text - 1);
    if (size <= 0) exit(0);
    text[size] = 0;
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) command(line);
}

static void serve(struct node *host) {
    union {
        struct vhca_packet packet;
        struct vhca_caps caps;
    } in;
    for (int turn = 0; turn < 64 && read(host->fd, &in, sizeof in) > 0; turn++) {
        if (in.packet.type == VHCA_PACKET) {
            originate(host, &in.packet);
        } else if (in.packet.type == VHCA_CAPS) {
            change_caps(host, in.caps.set, in.caps.clear);
        } else {
            in.packet.len = answer_smp(end_port(host), in.packet.data) ? MAD_SIZE : 0;
            if (write(host->fd, &in, VHCA_HEADER + in.packet.len) < 0) warn("%s", host->name);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 5) errx(2, "usage: wire SPINES LEAVES HOSTS_PER_LEAF KERNEL_HOSTS");
    int spines = atoi(argv[1]), leaves = atoi(argv[2]), per_leaf = atoi(argv[3]), hosts = leaves * per_leaf;
    kernel_hosts = atoi(argv[4]);
    if (spines < 0 || leaves < 1 || per_leaf < 1 || leaves > MAX_PORTS || spines + per_leaf > MAX_PORTS ||
        kernel_hosts < 1 || kernel_hosts > hosts || kernel_hosts > MAX_KERNEL_HOSTS)
        errx(2, "no such fabric");

    nodes = calloc(hosts + leaves + spines, sizeof *nodes);
    add_nodes("h", hosts, 0x0200000000100000, 1);
    add_nodes("leaf", leaves, 0x0200000000200000, spines + per_leaf);
    add_nodes("spine", spines, 0x0200000000300000, leaves);
    struct node *leaf = nodes + hosts, *spine = leaf + leaves;
    for (int i = 0; i < hosts; i++) cable(&nodes[i].ports[1], &leaf[i % leaves].ports[1 + spines + i / leaves]);
    for (int i = 0; i < leaves * spines; i++)
        cable(&leaf[i / spines].ports[1 + i % spines], &spine[i % spines].ports[1 + i / spines]);
    for (int i = 0; i < kernel_hosts; i++) plug(&nodes[i]);
    note("ready");

    for (;;) {
        int timeout = -1;
        double time = now();
        for (struct node *node = nodes; node < nodes + node_count; node++) {
            if (!node->trap[METHOD]) continue;
            timeout = 100;
            if (node->trap_due <= time) {
                node->trap_due = time + 1;
                send_trap(node);
            }
        }
        struct pollfd watched[MAX_KERNEL_HOSTS + 1];
        for (int i = 0; i <= kernel_hosts; i++)
            watched[i] = (struct pollfd){.fd = i < kernel_hosts ? nodes[i].fd : 0, .events = POLLIN};
        fflush(stdout);
        poll(watched, kernel_hosts + 1, timeout);
        for (int i = 0; i < kernel_hosts; i++)
            if (watched[i].revents) serve(&nodes[i]);
        if (watched[kernel_hosts].revents) read_commands();
    }
}
