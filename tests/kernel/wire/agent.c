// SPDX-License-Identifier: MIT OR Apache-2.0
/* The subnet management agent of every node: the firmware of adapters and switches. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "wire.h"

enum { BAD_ATTRIBUTE = 0x0c, BAD_VALUE = 0x1c };
enum { POLLING = 2, DISABLED = 3, LINK_UP = 5 };
#define CAPS_SWITCH (1 << 3 | 1 << 6 | 1 << 11) /* traps, SL mapping, system image GUID */
#define CAPS_HOST (CAPS_SWITCH | 1 << 22 | 1 << 25) /* and trap 144, ClientReregister */

static void set_bits(uint8_t *byte, uint8_t mask, uint8_t value) { *byte = (*byte & ~mask) | (value & mask); }

void tell_kernel(struct node *node, bool reregister) {
    if (node->fd < 0) return;
    struct port *port = end_port(node);
    const uint8_t *info = port->info;
    struct vhca_port out = {
        .type = VHCA_PORT,
        .caps = get(info + PI_CAPS, 4),
        .node_guid = node->guid,
        .prefix = get(info + PI_PREFIX, 8),
        .lid = get(info + PI_LID, 2),
        .sm_lid = get(info + PI_SM_LID, 2),
        .lmc = info[PI_LMC] & 7,
        .sm_sl = info[PI_MTU_SL] & 15,
        .mtu = info[PI_MTU_SL] >> 4,
        .state = state(port),
        .phys_state = info[PI_PHYS] >> 4,
        .subnet_timeout = info[PI_REREGISTER] & 31,
        .reregister = reregister,
    };
    for (int i = 0; i < VHCA_PKEYS; i++) out.pkeys[i] = get(port->pkeys + 2 * i, 2);
    for (int i = 0; i < VHCA_GUIDS; i++) out.guids[i] = get(port->guids + 8 * i, 8);
    strcpy(out.name, node->name);
    strcpy(out.description, node->name);
    if (write(node->fd, &out, sizeof out) < 0) perror(node->name);
}

/* Every port is 4x QDR, with an MTU of 4096 and 8 lanes. */
void power_on(struct node *node) {
    static const uint8_t info[64] = {
        [PI_PREFIX] = 0xfe,
        0x80,
        [29] = 3,
        3,
        2,
        [PI_STATE] = 0x70 | DOWN,
        POLLING << 4 | POLLING,
        [35] = 0x47,
        [PI_MTU_SL] = 0x10,
        0x40,
        [39] = 8,
        8,
        5,
        [PI_VLS_ENFORCE] = 0x10,
        [52] = 16,
    };
    for (int number = 0; number <= node->port_count; number++) {
        struct port *port = &node->ports[number];
        *port = (struct port){.node = node, .number = number, .cable = port->cable, .pulled = port->pulled};
        memcpy(port->info, info, sizeof info);
        put(port->pkeys, 2, 0xffff);
    }
    struct port *end = end_port(node);
    put(end->info + PI_CAPS, 4, node->is_switch ? CAPS_SWITCH : CAPS_HOST);
    end->info[50] = node->is_switch ? 1 : VHCA_GUIDS;
    put(end->guids, 8, node->guid + !node->is_switch);
    node->trap[METHOD] = 0;
    if (!node->is_switch) return;
    set_bits(end->info + PI_STATE, 15, ACTIVE);
    set_bits(end->info + PI_PHYS, 0xf0, LINK_UP << 4);
    memset(node->switch_info, 0, sizeof node->switch_info);
    put(node->switch_info, 2, UNICAST_LIDS);
    put(node->switch_info + 4, 2, MULTICAST_LIDS);
    put(node->switch_info + 14, 2, VHCA_PKEYS);
    node->switch_info[16] = 0xc0; /* enforces partitions, inbound and outbound */
    memset(node->lft, 0xff, UNICAST_LIDS);
    memset(node->mft, 0, MULTICAST_LIDS * sizeof *node->mft);
}

/* Makes a trap due, and returns its DataDetails. */
static uint8_t *raise_trap(struct node *node, int type, int number) {
    static uint64_t transaction;
    uint8_t *mad = memset(node->trap, 0, MAD_SIZE), *notice = mad + SMP_DATA;
    const uint8_t *info = end_port(node)->info;
    memcpy(mad, (uint8_t[]){1, CLASS_SMP, 1, TRAP}, 4);
    put(mad + TID, 8, ++transaction);
    put(mad + ATTRIBUTE, 2, 2);
    memcpy(mad + SMP_MKEY, info + PI_MKEY, 8);
    notice[0] = 0x80 | type;
    notice[3] = node->is_switch ? 2 : 1;
    put(notice + 4, 2, number);
    memcpy(notice + 6, info + PI_LID, 2);
    node->trap_due = 0;
    if (!get(info + PI_SM_LID, 2)) mad[METHOD] = 0;
    return notice + 10;
}

void change_caps(struct node *node, uint32_t set, uint32_t clear) {
    uint8_t *info = end_port(node)->info;
    put(info + PI_CAPS, 4, (get(info + PI_CAPS, 4) | set) & ~clear);
    note("%s caps %#010x", node->name, (unsigned)get(info + PI_CAPS, 4));
    tell_kernel(node, false);
    uint8_t *details = raise_trap(node, 4, 144);
    memcpy(details + 2, info + PI_LID, 2);
    memcpy(details + 6, info + PI_CAPS, 4);
}

/* Takes a link down, and back to Init if it can be. */
void train(struct port *port) {
    struct port *ends[] = {port, port->cable};
    if (!port->cable) return;
    bool up = true;
    for (int i = 0; i < 2; i++) up &= !ends[i]->pulled && ends[i]->info[PI_PHYS] >> 4 != DISABLED;
    for (int i = 0; i < 2; i++) {
        struct node *node = ends[i]->node;
        uint8_t *info = ends[i]->info;
        set_bits(info + PI_STATE, 15, up ? INIT : DOWN);
        if (info[PI_PHYS] >> 4 != DISABLED) set_bits(info + PI_PHYS, 0xf0, (up ? LINK_UP : POLLING) << 4);
        tell_kernel(node, false);
        if (node->is_switch) {
            node->switch_info[SI_CHANGED] |= 4;
            memcpy(raise_trap(node, 1, 128), node->ports[0].info + PI_LID, 2);
        }
    }
}

static int set_port_info(struct port *port, const uint8_t *in) {
    /* The bits that a Set always writes; below are those where 0 means no change. */
    static const uint8_t always[64] = {
        [0 ... 19] = 0xff,
        [26] = 0xff,
        0xff,
        [PI_LMC] = 0xc7,
        [PI_MTU_SL] = 0x0f,
        [38] = 0xff,
        [42] = 0xff,
        [PI_VLS_ENFORCE] = 0x0c,
        [44 ... 49] = 0xff,
        [PI_REREGISTER] = 0x1f,
        [53] = 0xff,
    };
    int was = state(port), wanted = in[PI_STATE] & 15, phys = in[PI_PHYS] >> 4, mtu = in[PI_MTU_SL] >> 4;
    bool reregister = in[PI_REREGISTER] & 0x80;
    if (!port->number) wanted = phys = 0;
    if (wanted == INIT || wanted > ACTIVE || (wanted > INIT && wanted != was + 1) || phys > DISABLED || mtu > 5 ||
        (wanted == ACTIVE && state(port->cable) < ARMED) || in[PI_VLS_ENFORCE] >> 4 > 4)
        return BAD_VALUE;

    for (int i = 0; i < 64; i++) set_bits(port->info + i, always[i], in[i]);
    if (mtu) set_bits(port->info + PI_MTU_SL, 0xf0, in[PI_MTU_SL]);
    if (in[PI_VLS_ENFORCE] >> 4) set_bits(port->info + PI_VLS_ENFORCE, 0xf0, in[PI_VLS_ENFORCE]);
    if (wanted > INIT) set_bits(port->info + PI_STATE, 15, wanted);
    if (phys) set_bits(port->info + PI_PHYS, 0xf0, in[PI_PHYS]);
    if (port->node->fd >= 0)
        note("%s Set(PortInfo) lid %d sm %d state %d->%d%s", port->node->name, (int)get(in + PI_LID, 2),
             (int)get(in + PI_SM_LID, 2), was, state(port), reregister ? " ClientReregister" : "");
    tell_kernel(port->node, reregister);
    if (wanted == DOWN || phys) train(port);
    return 0;
}

static int table(bool set, uint8_t *data, uint8_t *stored, int size) {
    memcpy(set ? stored : data, set ? data : stored, size);
    return 0;
}

/* A switch's port by number; on an adapter, its only one. */
static struct port *chosen(struct node *node, unsigned number) {
    if (!node->is_switch) return &node->ports[1];
    return number <= (unsigned)node->port_count ? &node->ports[number] : NULL;
}

static int switch_attribute(struct node *node, bool set, int id, uint32_t modifier, uint8_t *data) {
    unsigned block = modifier & 0x1ff, shift = 16 * (modifier >> 28);
    uint8_t *info = node->switch_info;
    switch (id) {
    case 0x12: /* SwitchInfo. Writing 1 clears PortStateChange. */
        if (set && get(data + SI_TOP, 2) >= UNICAST_LIDS) return BAD_VALUE;
        if (set) {
            memcpy(info + SI_TOP, data + SI_TOP, 5);
            info[SI_CHANGED] = (data[SI_CHANGED] & 0xf8) | (info[SI_CHANGED] & ~data[SI_CHANGED] & 4);
        }
        return table(false, data, info, 64);
    case 0x19: /* LinearForwardingTable */
        return modifier < UNICAST_LIDS / 64 ? table(set, data, node->lft + 64 * modifier, 64) : BAD_VALUE;
    case 0x1b: /* MulticastForwardingTable */
        if (block >= MULTICAST_LIDS / 32 || shift > (unsigned)node->port_count) return BAD_VALUE;
        for (int i = 0; i < 32; i++) {
            uint64_t *ports = &node->mft[32 * block + i], was = *ports;
            if (set) *ports = (*ports & ~(0xffffull << shift)) | get(data + 2 * i, 2) << shift;
            if (*ports != was)
                note("%s Set(MFT) mlid=%#x ports %#lx->%#lx", node->name, FIRST_MLID + 32 * block + i, was, *ports);
            put(data + 2 * i, 2, *ports >> shift);
        }
        return 0;
    }
    return BAD_ATTRIBUTE;
}

static int attribute(struct port *in, bool set, int id, uint32_t modifier, uint8_t *data) {
    struct node *node = in->node;
    struct port *port;
    int status = 0;
    switch (id) {
    case 0x10: /* NodeDescription */
        strncpy((char *)data, node->name, 64);
        return set ? BAD_ATTRIBUTE : 0;
    case 0x11: /* NodeInfo */
        memset(data, 0, 64);
        memcpy(data, (uint8_t[]){1, 1, node->is_switch ? 2 : 1, node->port_count}, 4);
        put(data + 4, 8, node->guid);
        put(data + 12, 8, node->guid);
        memcpy(data + 20, end_port(node)->guids, 8);
        put(data + 28, 2, VHCA_PKEYS);
        data[36] = in->number;
        return set ? BAD_ATTRIBUTE : 0;
    case 0x14: /* GUIDInfo. The first GUID is fixed. */
        if (modifier) return BAD_VALUE;
        memcpy(data, end_port(node)->guids, 8);
        table(set, data, end_port(node)->guids, 64);
        if (set) tell_kernel(node, false);
        return 0;
    case 0x15: /* PortInfo */
        if (!(port = chosen(node, modifier & 0xff)) || (int)(modifier & 0xff) > node->port_count) return BAD_VALUE;
        if (set) status = set_port_info(port, data);
        uint8_t reregister = set ? data[PI_REREGISTER] & 0x80 : 0;
        memcpy(data, port->info, 64);
        data[PI_LOCAL_PORT] = in->number;
        data[PI_REREGISTER] |= reregister;
        return status;
    case 0x16: /* P_KeyTable */
        if (!(port = chosen(node, modifier >> 16)) || modifier & 0xffff) return BAD_VALUE;
        table(set, data, port->pkeys, 64);
        if (set && node->fd >= 0) {
            note("%s Set(P_KeyTable) %016lx...", node->name, get(data, 8));
            tell_kernel(node, false);
        }
        return 0;
    case 0x17: /* SLtoVLMappingTable; kept, but not applied */
        if (!(port = chosen(node, modifier & 0xff)) || !chosen(node, modifier >> 8 & 0xff)) return BAD_VALUE;
        return table(set, data, port->lanes[node->is_switch ? modifier >> 8 & 0xff : 0], 8);
    case 0x18: /* VLArbitrationTable; the same */
        if (!(port = chosen(node, modifier & 0xff)) || (modifier >> 16) - 1 > 3) return BAD_VALUE;
        return table(set, data, port->arbitration[(modifier >> 16) - 1], 64);
    }
    return node->is_switch ? switch_attribute(node, set, id, modifier, data) : BAD_ATTRIBUTE;
}

/* Turns a request into its response, or returns false if it gets none. The M_Key has no lease here. */
bool answer_smp(struct port *in, uint8_t *mad) {
    struct node *node = in->node;
    const uint8_t *info = end_port(node)->info;
    int method = mad[METHOD], id = get(mad + ATTRIBUTE, 2), protection = info[PI_LMC] >> 6;
    uint32_t modifier = get(mad + MODIFIER, 4);
    if (node->muted) {
        note("%s ignores tid=%lx", node->name, get(mad + TID, 8));
        return false;
    }
    bool wrong_key = get(info + PI_MKEY, 8) && memcmp(info + PI_MKEY, mad + SMP_MKEY, 8);
    if (wrong_key && (method != GET || protection > 1)) {
        note("%s drops method %d of attribute %#x: wrong M_Key", node->name, method, id);
        return false;
    }
    if (method == REPRESS && !memcmp(mad + TID, node->trap + TID, 8)) node->trap[METHOD] = 0;
    if (method != GET && method != SET) return false;
    int status = attribute(in, method == SET, id, modifier, mad + SMP_DATA);
    if (status)
        note("%s refuses method %d of attribute %#x, modifier %#x: status %#x", node->name, method, id, modifier,
             status);
    if (id == 0x15 && wrong_key && protection) memset(mad + SMP_DATA + PI_MKEY, 0, 8);
    mad[METHOD] = GET_RESP;
    put(mad + STATUS, 2, status | (mad[CLASS] == CLASS_DIRECTED ? 0x8000 : 0));
    return true;
}
