/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* The fabric behind the virtual adapters. Attributes are kept as they are on the wire. */
#include <stdbool.h>
#include <stdint.h>

#include "../vhca/vhca.h"

#define MAX_PORTS 63
#define UNICAST_LIDS 49152
#define MULTICAST_LIDS 1024
#define FIRST_MLID 0xc000
#define PERMISSIVE 0xffff
#define MAD_SIZE 256

enum { DOWN = 1, INIT, ARMED, ACTIVE };
enum { GET = 1, SET = 2, TRAP = 5, REPRESS = 7, GET_RESP = 0x81 };
enum { CLASS_SMP = 1, CLASS_SA = 3, CLASS_DIRECTED = 0x81, ATTR_SM_INFO = 0x20 };

/* Offsets in a MAD, */
enum {
    CLASS = 1,
    METHOD = 3,
    STATUS = 4,
    HOP_POINTER = 6,
    HOP_COUNT = 7,
    TID = 8,
    ATTRIBUTE = 16,
    MODIFIER = 20,
    SMP_MKEY = 24,
    DR_SLID = 32,
    DR_DLID = 34,
    SMP_DATA = 64,
    PATH_OUT = 128,
    PATH_BACK = 192
};
/* in PortInfo, */
enum {
    PI_MKEY = 0,
    PI_PREFIX = 8,
    PI_LID = 16,
    PI_SM_LID = 18,
    PI_CAPS = 20,
    PI_LOCAL_PORT = 28,
    PI_STATE = 32,
    PI_PHYS = 33,
    PI_LMC = 34,
    PI_MTU_SL = 36,
    PI_VLS_ENFORCE = 43,
    PI_REREGISTER = 51
};
/* and in SwitchInfo. */
enum { SI_TOP = 6, SI_CHANGED = 11 };

struct port {
    struct node *node;
    struct port *cable; /* the far end, even while it is pulled */
    int number;
    bool pulled;
    uint8_t info[64], pkeys[64], guids[64], arbitration[4][64], lanes[MAX_PORTS + 1][8];
};

struct node {
    char name[16];
    bool is_switch;
    bool muted; /* its agent answers nothing */
    int port_count;
    int fd; /* /dev/vhca, or -1 for a node that is only an agent */
    uint64_t guid;
    struct port *ports; /* indexed by number */
    uint8_t switch_info[64], *lft;
    uint64_t *mft;
    uint8_t trap[MAD_SIZE]; /* repeated until repressed; METHOD is 0 if there is none */
    double trap_due;
};

static inline uint64_t get(const uint8_t *at, int bytes) {
    uint64_t value = 0;
    while (bytes--) value = value << 8 | *at++;
    return value;
}

static inline void put(uint8_t *at, int bytes, uint64_t value) {
    for (; bytes--; value >>= 8) at[bytes] = value;
}

/* The port that has the node's LID. */
static inline struct port *end_port(struct node *node) { return &node->ports[!node->is_switch]; }
static inline int state(const struct port *port) { return port->info[PI_STATE] & 15; }

/* agent.c */
void power_on(struct node *node);
void train(struct port *port);
void change_caps(struct node *node, uint32_t set, uint32_t clear);
void tell_kernel(struct node *node, bool reregister);
bool answer_smp(struct port *in, uint8_t *mad);

/* forward.c */
void originate(struct node *node, struct vhca_packet *packet);
void send_trap(struct node *node);
void print_counters(void);
extern double gsi_loss;

/* main.c */
double now(void);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
