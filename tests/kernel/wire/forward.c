// SPDX-License-Identifier: MIT OR Apache-2.0
/* Carries packets by nothing but the tables that the manager wrote. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wire.h"

#define MAX_HOPS 64
#define COUNTERS(X) \
    X(smp) X(gsi) X(unicast) X(multicast) X(lost_on_purpose) X(link_not_ready) X(no_route) X(loop) \
    X(bad_directed_route) X(wrong_lid) X(too_long) X(pkey_at_switch) X(pkey_at_host) X(qkey) X(no_qp) X(no_buffer)
#define FIELD(name) long name;
static struct {
    COUNTERS(FIELD)
} count;
#define DROP(reason)                                                                                                   \
    do {                                                                                                               \
        count.reason++;                                                                                                \
        return;                                                                                                        \
    } while (0)

double gsi_loss;

static void arrive(struct port *in, struct vhca_packet *packet, int hops);

void print_counters(void) {
#define SHOW(name)                                                                                                     \
    if (count.name) printf(" " #name "=%ld", count.name);
    printf("%9.3f counters", now());
    COUNTERS(SHOW)
    printf("\n");
    memset(&count, 0, sizeof count);
}

/* Inbound, a limited member may not send a full key. Outbound, two limited members may not meet. */
static bool pkey_passes(const struct port *port, uint16_t pkey, bool inbound) {
    if (!port->node->is_switch || !(port->info[PI_VLS_ENFORCE] & (inbound ? 8 : 4))) return true;
    for (int i = 0; i < VHCA_PKEYS; i++) {
        uint16_t entry = get(port->pkeys + 2 * i, 2);
        if (pkey & 0x7fff && !((entry ^ pkey) & 0x7fff) && (entry | (inbound ? ~pkey : pkey)) & 0x8000) return true;
    }
    return false;
}

static void leave_by(struct node *node, int number, struct vhca_packet *packet, int hops) {
    if (number < 1 || number > node->port_count) DROP(no_route);
    struct port *out = &node->ports[number];
    if (hops > MAX_HOPS) DROP(loop);
    if (state(out) < (packet->vl == 15 ? INIT : ACTIVE)) DROP(link_not_ready);
    if (packet->len > 128 << (out->info[PI_MTU_SL] >> 4)) DROP(too_long);
    if (packet->vl != 15 && !(pkey_passes(out, packet->pkey, false) && pkey_passes(out->cable, packet->pkey, true)))
        DROP(pkey_at_switch);
    arrive(out->cable, packet, hops + 1);
}

static void to_kernel(struct node *node, struct vhca_packet *packet) {
    if (node->fd < 0) DROP(no_qp);
    if (write(node->fd, packet, VHCA_HEADER + packet->len) < 0)
        ++*(errno == EACCES         ? &count.pkey_at_host
            : errno == EKEYREJECTED ? &count.qkey
            : errno == ENOBUFS      ? &count.no_buffer
                                    : &count.no_qp);
}

/* As on ConnectX, firmware answers SMPs from the link. The kernel gets SMInfo, traps and responses. */
static bool for_kernel(struct node *node, const uint8_t *mad) {
    return node->fd >= 0 && (mad[METHOD] & 0x80 || mad[METHOD] == TRAP || get(mad + ATTRIBUTE, 2) == ATTR_SM_INFO);
}

/* Only routes that are directed from end to end. */
static void directed(struct port *in, struct vhca_packet *packet, int hops) {
    struct node *node = in->node;
    uint8_t *mad = packet->data;
    int pointer = mad[HOP_POINTER], length = mad[HOP_COUNT];
    if (get(mad + DR_SLID, 4) != 0xffffffff || length > 63 || pointer < 1 || pointer > length) DROP(bad_directed_route);
    bool returning = mad[STATUS] & 0x80, arrived = pointer == (returning ? 1 : length);
    if (!arrived && !node->is_switch) DROP(bad_directed_route);
    if (arrived && (returning || for_kernel(node, mad))) return to_kernel(node, packet);
    if (returning) return leave_by(node, mad[PATH_BACK + --mad[HOP_POINTER]], packet, hops);
    mad[PATH_BACK + pointer] = in->number;
    if (!arrived) return leave_by(node, mad[PATH_OUT + ++mad[HOP_POINTER]], packet, hops);
    if (answer_smp(in, mad)) leave_by(node, in->number, packet, 0);
}

static bool owns(struct node *node, uint16_t lid) {
    const uint8_t *info = end_port(node)->info;
    int lmc = info[PI_LMC] & 7;
    return lid && !((lid ^ get(info + PI_LID, 2)) >> lmc);
}

static void deliver(struct port *in, struct vhca_packet *packet) {
    if (packet->dlid < FIRST_MLID && !owns(in->node, packet->dlid)) DROP(wrong_lid);
    if ((packet->vl == 15) != (packet->dest_qp == 0)) DROP(no_qp);
    if (packet->vl != 15 || for_kernel(in->node, packet->data)) return to_kernel(in->node, packet);
    if (answer_smp(in, packet->data)) {
        uint16_t asker = packet->slid;
        packet->slid = packet->dlid;
        packet->dlid = asker;
        originate(in->node, packet);
    }
}

static void arrive(struct port *in, struct vhca_packet *packet, int hops) {
    struct node *node = in->node;
    uint16_t lid = packet->dlid;
    if (packet->vl == 15 && packet->data[CLASS] == CLASS_DIRECTED) return directed(in, packet, hops);
    if (!node->is_switch) return deliver(in, packet);
    if (lid >= FIRST_MLID) {
        uint64_t ports = lid - FIRST_MLID < MULTICAST_LIDS ? node->mft[lid - FIRST_MLID] : 0;
        if (!ports) {
            note("%s drops multicast from %d: no ports for mlid=%#x", node->name, packet->slid, lid);
            DROP(no_route);
        }
        /* A tree with a cycle would multiply the packet without end. */
        for (int number = 1; number <= node->port_count; number++)
            if (ports >> number & 1 && number != in->number) leave_by(node, number, packet, hops + 7);
    } else if (lid > get(node->switch_info + SI_TOP, 2)) {
        DROP(no_route);
    } else if (node->lft[lid]) {
        leave_by(node, node->lft[lid], packet, hops);
    } else {
        deliver(in, packet);
    }
}

/* One line for each packet of QP1, trap and SMInfo. */
static void trace(struct node *node, const struct vhca_packet *packet) {
    const uint8_t *mad = packet->data, *record = mad + 56;
    int id = get(mad + ATTRIBUTE, 2);
    char more[160] = "", gid[INET6_ADDRSTRLEN];
    if (mad[CLASS] == CLASS_SA && mad[26] & 1)
        sprintf(more, " rmpp type=%d flags=%d status=%d segment=%lu length=%lu", mad[25], mad[26] & 7, mad[27],
                get(mad + 28, 4), get(mad + 32, 4));
    else if (mad[CLASS] == CLASS_SA && id == 0x38)
        sprintf(more, " MCMember %s mask=%#lx state=%d mlid=%#lx", inet_ntop(AF_INET6, record, gid, sizeof gid),
                get(mad + 48, 8), record[48] & 15, get(record + 36, 2));
    else if (mad[CLASS] == CLASS_SA && id == 0x35)
        sprintf(more, " Path %s mask=%#lx dlid=%lu pkey=%#lx mtu=%#x rate=%#x life=%#x",
                inet_ntop(AF_INET6, record + 8, gid, sizeof gid), get(mad + 48, 8), get(record + 40, 2),
                get(record + 50, 2), record[54], record[55], record[56]);
    else if (mad[CLASS] == CLASS_SA && id == 1)
        sprintf(more, " ClassPortInfo caps=%#lx caps2=%#lx", get(record + 2, 2), get(record + 4, 4) >> 5);
    else if (packet->vl == 15 && id == 2)
        sprintf(more, " trap %lu", get(mad + SMP_DATA + 4, 2));
    note("%s %d>%d pkey=%04x class=%02x method=%02x attr=%04x status=%04x tid=%lx%s", node->name, packet->slid,
         packet->dlid, packet->pkey, mad[CLASS], mad[METHOD], id, (int)get(mad + STATUS, 2), get(mad + TID, 8), more);
}

void originate(struct node *node, struct vhca_packet *packet) {
    bool smp = packet->vl == 15, gsi = !smp && packet->dest_qp == 1;
    int id = smp ? get(packet->data + ATTRIBUTE, 2) : 0;
    ++*(smp ? &count.smp : gsi ? &count.gsi : packet->dlid < FIRST_MLID ? &count.unicast : &count.multicast);
    if (gsi || id == 2 || id == ATTR_SM_INFO) trace(node, packet);
    if (gsi && drand48() < gsi_loss) DROP(lost_on_purpose);
    if (node->is_switch)
        arrive(&node->ports[0], packet, 0);
    else if (!owns(node, packet->dlid))
        leave_by(node, 1, packet, 0);
    else if (smp || state(end_port(node)) == ACTIVE)
        deliver(end_port(node), packet);
    else
        DROP(link_not_ready);
}

void send_trap(struct node *node) {
    const uint8_t *info = end_port(node)->info;
    struct vhca_packet packet = {
        .type = VHCA_PACKET,
        .dlid = get(info + PI_SM_LID, 2),
        .slid = get(info + PI_LID, 2),
        .pkey = 0xffff,
        .vl = 15,
        .len = MAD_SIZE,
    };
    memcpy(packet.data, node->trap, MAD_SIZE);
    originate(node, &packet);
}
