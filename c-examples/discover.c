/*
 * The start of a subnet manager: it opens librsm with dlopen, and discovers the fabric by itself
 * with directed routes, several requests at a time. It changes nothing.
 *
 *   discover sim sim.fabric=ft2:4
 *   discover umad
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <rsm.h>

#define FUNCTIONS(EACH)                                                                       \
    EACH(rsm_version_level) EACH(rsm_last_error) EACH(rsm_context_new) EACH(rsm_context_free)     \
    EACH(rsm_context_load) EACH(rsm_context_set_option) EACH(rsm_context_use_transport)       \
    EACH(rsm_port_open) EACH(rsm_port_close) EACH(rsm_engine_new) EACH(rsm_engine_free)       \
    EACH(rsm_engine_take) EACH(rsm_engine_send) EACH(rsm_engine_poll)
#define POINTER(name) __typeof__(name) *name;
static struct { FUNCTIONS(POINTER) } librsm;
#define CALL(function) librsm.function

#include "example.h"

enum { DIRECTED = 0x81, GET = 1, NODE_INFO = 0x11, PORT_INFO = 0x15, SWITCH = 2, DOWN = 1 };
/* Offsets in a directed SMP. */
enum { STATUS = 4, HOPS = 7, ATTRIBUTE = 16, MODIFIER = 20, DR_LIDS = 32, DATA = 64, PATH = 128 };
/* Switches drop the SMPs that they have no room for, so only a few are in flight. */
enum { WINDOW = 4, MOST_HOPS = 63, MOST_NODES = 49151 };

struct question {
    struct question *next;
    uint16_t attribute;
    uint8_t port, hops, path[MOST_HOPS + 1];
};

struct sweep {
    struct question *waiting;
    unsigned in_flight, unanswered, nodes, switches;
    uint64_t guids[MOST_NODES];
};

static void open_librsm(void)
{
    void *library = dlopen("librsm.so.1", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) && (*(void **)&librsm.name = dlsym(library, #name))
    if (!(library FUNCTIONS(FIND))) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    if (librsm.rsm_version_level() < RSM_VERSION_LEVEL) {
        fprintf(stderr, "librsm is older than this program\n");
        exit(1);
    }
}

static struct question *ask(struct sweep *sweep, uint16_t attribute, const uint8_t *smp)
{
    struct question *question = calloc(1, sizeof *question);
    if (!question)
        abort();
    question->attribute = attribute;
    question->hops = smp[HOPS];
    memcpy(question->path, smp + PATH, sizeof question->path);
    question->next = sweep->waiting;
    sweep->waiting = question;
    return question;
}

static void found_node(struct sweep *sweep, const uint8_t *smp, const uint8_t *info)
{
    uint64_t guid = get(info + 12, 8);
    for (unsigned known = 0; known < sweep->nodes; known++)
        if (sweep->guids[known] == guid)
            return;
    if (sweep->nodes == MOST_NODES)
        return;
    sweep->guids[sweep->nodes++] = guid;
    printf("0x%016" PRIx64 " %s, %u hops away\n", guid, info[2] == SWITCH ? "switch" : "host",
           smp[HOPS]);

    /* Only switches forward, but the first hop is our own port. */
    if (info[2] == SWITCH) {
        sweep->switches++;
        for (unsigned port = 1; port <= info[3]; port++)
            ask(sweep, PORT_INFO, smp)->port = (uint8_t)port;
    } else if (smp[HOPS] == 0) {
        ask(sweep, PORT_INFO, smp)->port = info[36];
    }
}

static void completed(void *user, const RsmCompletion *done)
{
    struct sweep *sweep = user;
    const uint8_t *smp = done->request;
    sweep->in_flight--;
    /* The status word's top bit is the direction. */
    if (done->status != RSM_OK || (get(done->reply + STATUS, 2) & 0x7fff) != 0) {
        sweep->unanswered++;
    } else if (get(smp + ATTRIBUTE, 2) == NODE_INFO) {
        found_node(sweep, smp, done->reply + DATA);
    } else if ((done->reply[DATA + 32] & 0xf) > DOWN && smp[HOPS] < MOST_HOPS) {
        struct question *beyond = ask(sweep, NODE_INFO, smp);
        beyond->path[++beyond->hops] = (uint8_t)get(smp + MODIFIER, 4);
    }
}

static void send_next(RsmEngine *engine, struct sweep *sweep)
{
    const RsmSend how = {.size = sizeof how, .timeout_ms = 200, .retries = 7};
    RsmWrapper wrapper = {.size = sizeof wrapper};
    struct question *question = sweep->waiting;

    CHECK(librsm.rsm_engine_take(engine, 256, &wrapper));
    put_header(wrapper.mad, DIRECTED, 1, GET, question->attribute);
    put(wrapper.mad + MODIFIER, 4, question->port);
    put(wrapper.mad + DR_LIDS, 4, 0xffffffff);
    wrapper.mad[HOPS] = question->hops;
    memcpy(wrapper.mad + PATH, question->path, sizeof question->path);
    CHECK(librsm.rsm_engine_send(engine, &how, &wrapper, completed, sweep));

    sweep->in_flight++;
    sweep->waiting = question->next;
    free(question);
}

int main(int argc, char **argv)
{
    static struct sweep sweep;
    const uint8_t here[256] = {0};
    RsmPort *port;
    RsmEngine *engine;

    open_librsm();
    RsmContext *context = context_from(argc, argv);
    CHECK(librsm.rsm_port_open(context, "", &port));
    CHECK(librsm.rsm_engine_new(port, &engine));

    ask(&sweep, NODE_INFO, here);
    while (sweep.waiting || sweep.in_flight) {
        while (sweep.waiting && sweep.in_flight < WINDOW)
            send_next(engine, &sweep);
        CHECK(librsm.rsm_engine_poll(engine, -1));
    }
    printf("%u switches, %u hosts, %u requests unanswered\n", sweep.switches,
           sweep.nodes - sweep.switches, sweep.unanswered);

    librsm.rsm_engine_free(engine);
    librsm.rsm_port_close(port);
    librsm.rsm_context_free(context);
    return sweep.unanswered != 0;
}
