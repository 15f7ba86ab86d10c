/* A libibumad with the Linux MAD layer behind it, for the rules that ibsim forgives. A test plays
 * the adapters and the wire through the mock_* functions, from one thread. */
#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { NAME = 20, PORTS = 8, FILES = 8, AGENTS = 32, MAD = 256, HEADER = 24, RMPP_HEADER = 36 };
enum { CLASS = 1, VERSION = 2, METHOD = 3, HOP_COUNT = 7, TID = 8, RMPP_FLAGS = 26, OUI = 37, PATH = 128 };
enum { QP0 = 1, QP1 = 2, DIRECTED = 0x81, TRAP_REPRESS = 7, PKEYS = 3 };

struct umad {
    uint32_t agent, status, timeout_ms, retries, length, qpn, qkey;
    uint16_t lid;
    uint8_t sl, path_bits, grh[24];
    uint16_t pkey_index;
    uint8_t reserved[6], mad[];
};

struct umad_port {
    char ca_name[NAME];
    int number;
    unsigned lid, lmc, sm_lid, sm_sl, state, phys_state, rate;
    uint32_t capmask;
    uint64_t prefix, guid;
    unsigned pkey_count;
    uint16_t *pkeys;
    char link_layer[NAME];
};

struct umad_ca {
    char name[NAME];
    unsigned node_type;
    int last_port;
    char versions[80];
    uint64_t node_guid, system_guid;
    struct umad_port *ports[10];
};

struct registration {
    uint8_t class, version;
    uint32_t flags;
    uint64_t methods[2];
    uint32_t oui;
    uint8_t rmpp;
};

struct message {
    struct message *next;
    struct umad *umad;
    size_t length;
};

static struct { struct umad_port info; unsigned queue_pairs; } ports[PORTS];
static struct file {
    int fd, port;
    struct registration agents[AGENTS]; /* class 0 marks a free one */
    struct message *received, *waiting;
} files[FILES];
static struct message *sent;
static int port_count, opened_once, next_failure, outstanding, system_calls;
static char issm_folder[200];

static int refuse(int cause, int result) { errno = cause; return result; }
static int take_failure(void) { int cause = next_failure; next_failure = 0; return cause; }
static int is_smp(unsigned class) { return class == 1 || class == DIRECTED; }
static int is_vendor(unsigned class) { return class >= 0x30 && class <= 0x4F; }
static int has_rmpp(unsigned class) { return class == 3 || class == 6 || class == 0x10 || class == 0x12 || is_vendor(class); }
static int is_response(const uint8_t *mad) { return (mad[METHOD] & 0x80) || mad[METHOD] == TRAP_REPRESS; }

static void *zeroed(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) abort();
    return memory;
}

static void append(struct message **list, const struct umad *umad, size_t length) {
    while (*list) list = &(*list)->next;
    *list = zeroed(sizeof **list);
    (*list)->umad = memcpy(zeroed(sizeof *umad + length), umad, sizeof *umad + length);
    (*list)->length = length;
}

static void drop_first(struct message **list) {
    struct message *first = *list;
    *list = first->next;
    free(first->umad);
    free(first);
}

static void enqueue(struct file *file, struct umad *umad, size_t length) {
    umad->length = sizeof *umad + length;
    append(&file->received, umad, length);
    eventfd_write(file->fd, 1);
}

static struct file *file_of(int fd) {
    for (int i = 0; i < FILES; i++)
        if (files[i].fd == fd) return &files[i];
    abort();
}

static int port_of(const char *name, int number) {
    for (int i = 0; i < port_count; i++)
        if (!strcmp(ports[i].info.ca_name, name) && ports[i].info.number == number) return i;
    return -1;
}

static struct message **find_waiting(struct file *file, const uint8_t *mad, int response) {
    struct message **each = &file->waiting;
    for (; *each; each = &(*each)->next) {
        const uint8_t *other = (*each)->umad->mad;
        if (other[CLASS] == mad[CLASS] && is_response(other) == response && !memcmp(other + TID, mad + TID, 8)) return each;
    }
    return NULL;
}

int umad_init(void) { return 0; }
size_t umad_size(void) { return opened_once ? 64 : 56; }
int umad_get_fd(int fd) { return fd; }

int umad_get_cas_names(char names[][NAME], int max) {
    int count = 0;
    for (int i = 0; i < port_count && count < max; i++)
        if (!count || strcmp(names[count - 1], ports[i].info.ca_name)) strcpy(names[count++], ports[i].info.ca_name);
    if (!count) strcpy(names[count++], "mthca0");
    return count;
}

int umad_get_port(const char *name, int number, struct umad_port *port) {
    static const uint16_t pkeys[PKEYS] = {0x7FFF, 0x8011, 0xFFFF};
    int index = port_of(name, number);
    if (index < 0) return refuse(ENOENT, -EIO);
    *port = ports[index].info;
    port->pkeys = memcpy(zeroed(sizeof pkeys), pkeys, sizeof pkeys);
    port->pkey_count = PKEYS;
    outstanding++;
    return 0;
}

int umad_release_port(struct umad_port *port) {
    free(port->pkeys);
    outstanding--;
    return 0;
}

int umad_get_ca(const char *name, struct umad_ca *ca) {
    memset(ca, 0, sizeof *ca);
    for (int number = 0; number < 10; number++)
        if (port_of(name, number) >= 0) {
            ca->ports[number] = zeroed(sizeof(struct umad_port));
            umad_get_port(name, number, ca->ports[number]);
            ca->node_type = number ? 1 : 2;
            ca->node_guid = ca->ports[number]->guid & htobe64(~0xFull);
            ca->last_port = number;
        }
    return ca->node_type ? 0 : refuse(ENOENT, -ENOENT);
}

int umad_release_ca(struct umad_ca *ca) {
    for (int number = 0; number < 10; number++)
        if (ca->ports[number]) {
            umad_release_port(ca->ports[number]);
            free(ca->ports[number]);
        }
    return 0;
}

int umad_get_issm_path(const char *name, int number, char *path, int max) {
    snprintf(path, max, "%s/issm%d", issm_folder, port_of(name, number));
    return 0;
}

int umad_open_port(const char *name, int number) {
    int port = port_of(name, number), cause = take_failure();
    if (port < 0) return -EINVAL;
    if (cause) return refuse(cause, -EIO);
    struct file *file = file_of(0);
    *file = (struct file){.fd = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK), .port = port};
    opened_once = 1;
    outstanding++;
    return file->fd;
}

int umad_close_port(int fd) {
    struct file *file = file_of(fd);
    while (file->received) drop_first(&file->received);
    while (file->waiting) drop_first(&file->waiting);
    memset(file, 0, sizeof *file);
    outstanding--;
    return close(fd);
}

static int clashes(int port, const struct registration *new) {
    for (const struct file *file = files; file < files + FILES; file++)
        for (const struct registration *old = file->agents; file->port == port && old < file->agents + AGENTS; old++)
            if (old->class == new->class && old->version == new->version && old->oui == new->oui &&
                ((old->methods[0] & new->methods[0]) || (old->methods[1] & new->methods[1])))
                return 1;
    return 0;
}

int umad_register2(int fd, const struct registration *new, uint32_t *agent) {
    struct file *file = file_of(fd);
    if (!new->class || (new->class > 0x4F && new->class != DIRECTED) || (new->rmpp && !has_rmpp(new->class)) ||
        (is_vendor(new->class) && !new->oui) || clashes(file->port, new))
        return EINVAL;
    if (!(ports[file->port].queue_pairs & (is_smp(new->class) ? QP0 : QP1))) return EPROTONOSUPPORT;
    for (*agent = 0; *agent < AGENTS; ++*agent)
        if (!file->agents[*agent].class) {
            file->agents[*agent] = *new;
            return 0;
        }
    return ENOMEM;
}

int umad_unregister(int fd, int agent) {
    struct file *file = file_of(fd);
    for (struct message **each = &file->waiting; *each;)
        if ((*each)->umad->agent == (uint32_t)agent)
            drop_first(each);
        else
            each = &(*each)->next;
    memset(&file->agents[agent], 0, sizeof *file->agents);
    return 0;
}

int umad_send(int fd, int agent, const struct umad *given, int length, int timeout_ms, int retries) {
    struct file *file = file_of(fd);
    const struct registration *sender = &file->agents[agent];
    const uint8_t *mad = given->mad;
    int cause = take_failure(), number = ports[file->port].info.number;
    system_calls++;
    if (cause) return refuse(cause, -EIO);
    if (length < RMPP_HEADER || !sender->class || is_smp(sender->class) != is_smp(mad[CLASS])) return refuse(EINVAL, -EIO);
    int rmpp = sender->rmpp && (mad[RMPP_FLAGS] & 1);
    if ((length > MAD && !rmpp) || (sender->rmpp && !has_rmpp(mad[CLASS]))) return refuse(EINVAL, -EIO);
    if (mad[CLASS] == DIRECTED && !is_response(mad) && mad[HOP_COUNT] && number && mad[PATH + 1] != number)
        return refuse(EINVAL, -EIO);

    struct umad *umad = memcpy(zeroed(sizeof *umad + length), given, sizeof *umad + length);
    uint32_t upper_tid = htonl(0xA000 + agent);
    if (!is_response(mad)) memcpy(umad->mad + TID, &upper_tid, sizeof upper_tid);
    umad->agent = agent;
    umad->timeout_ms = timeout_ms;
    umad->retries = retries;
    int repeated = find_waiting(file, umad->mad, is_response(mad)) != NULL;
    if (!repeated) {
        if (timeout_ms || rmpp) append(&file->waiting, umad, length);
        umad->agent = file->port;
        append(&sent, umad, length);
    }
    free(umad);
    return repeated ? refuse(EINVAL, -EIO) : 0;
}

int umad_recv(int fd, struct umad *umad, int *length, int timeout_ms) {
    struct file *file = file_of(fd);
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    int room = *length, cause = take_failure();
    if (timeout_ms && !cause) {
        system_calls++;
        if (poll(&readable, 1, timeout_ms) == 0) return refuse(ETIMEDOUT, -ETIMEDOUT);
    }
    system_calls++;
    *length = -64;
    if (cause) return refuse(cause, cause == EINTR ? -EIO : -cause);
    if (!file->received) return refuse(EAGAIN, -EAGAIN);
    if (room < MAD) return refuse(EINVAL, -EINVAL);
    *length = file->received->length;
    if (*length > room) return refuse(ENOSPC, -ENOSPC);
    memcpy(umad, file->received->umad, sizeof *umad + *length);
    drop_first(&file->received);
    eventfd_t one;
    eventfd_read(fd, &one);
    return umad->agent;
}

void mock_add_port(const char *name, int number, const char *link_layer, uint32_t capmask, uint64_t guid,
                   unsigned queue_pairs) {
    struct umad_port *port = &ports[port_count].info;
    *port = (struct umad_port){.number = number, .lid = 0x120, .lmc = 2, .sm_lid = 0x301, .sm_sl = 5, .state = 2,
                               .phys_state = 5, .rate = 200, .capmask = htonl(capmask),
                               .prefix = htobe64(0xFE80000000000007), .guid = htobe64(guid)};
    snprintf(port->ca_name, NAME, "%s", name);
    snprintf(port->link_layer, NAME, "%s", link_layer);
    ports[port_count++].queue_pairs = queue_pairs;
}

/* A message arrives at a port. Returns whether anybody takes it. */
int mock_deliver(int port, struct umad *umad, size_t length) {
    const uint8_t *mad = umad->mad;
    uint32_t oui = is_vendor(mad[CLASS]) ? (uint32_t)mad[OUI] << 16 | mad[OUI + 1] << 8 | mad[OUI + 2] : 0;
    for (struct file *file = files; file < files + FILES; file++) {
        if (!file->fd || file->port != port) continue;
        if (is_response(mad)) {
            struct message **request = find_waiting(file, mad, 0);
            if (!request) continue;
            umad->agent = (*request)->umad->agent;
            drop_first(request);
            enqueue(file, umad, length);
            return 1;
        }
        for (umad->agent = 0; umad->agent < AGENTS; umad->agent++) {
            const struct registration *agent = &file->agents[umad->agent];
            if (agent->class == mad[CLASS] && agent->version == mad[VERSION] && agent->oui == oui &&
                (agent->methods[mad[METHOD] / 64] >> mad[METHOD] % 64 & 1)) {
                enqueue(file, umad, length);
                return 1;
            }
        }
    }
    return 0;
}

/* The oldest message sent, with the port's index in place of the agent. Returns its size, or 0. */
size_t mock_take_sent(void *out) {
    if (!sent) return 0;
    size_t size = sizeof *sent->umad + sent->length;
    memcpy(out, sent->umad, size);
    drop_first(&sent);
    return size;
}

/* Time runs out for every request without a reply and every RMPP transfer without an ACK. */
void mock_expire(void) {
    for (struct file *file = files; file < files + FILES; file++)
        for (; file->waiting; drop_first(&file->waiting)) {
            file->waiting->umad->status = ETIMEDOUT;
            enqueue(file, file->waiting->umad, HEADER);
        }
}

void mock_set_issm_folder(const char *folder) { snprintf(issm_folder, sizeof issm_folder, "%s", folder); }
void mock_set_lid(int port, unsigned lid) { ports[port].info.lid = lid; }
void mock_fail_next(int cause) { next_failure = cause; }
int mock_outstanding(void) { return outstanding; }
int mock_system_calls(void) { return system_calls; }
