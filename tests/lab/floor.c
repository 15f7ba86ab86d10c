/* What ibsim can do at best, with a program that does no work of its own.
 *
 *   floor smps COUNT WINDOW   ask the neighbour for NodeInfo, WINDOW at a time; print SMPs a second
 *   floor sa                  hold IsSM, and answer each SA request with its own bytes
 */
#include <fcntl.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAD_SIZE = 256, LID_ROUTED = 1, DIRECTED = 0x81, SA_CLASS = 3, GET = 1, TIMEOUT_MS = 10000 };

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static int flood(int fd, void *umad, long count, long window) {
    uint8_t *mad = umad_get_mad(umad);
    int agent = umad_register(fd, DIRECTED, 1, 0, NULL);
    double start = now();
    for (long step = 0; step < count + window; step++) {
        int length = MAD_SIZE;
        if (step >= window && (umad_recv(fd, umad, &length, TIMEOUT_MS) < 0 || umad_status(umad))) return 1;
        if (step >= count) continue;
        memset(umad, 0, umad_size() + MAD_SIZE);
        memcpy(mad, (uint8_t[]){1, DIRECTED, 1, GET}, 4);
        mad[7] = mad[129] = 1; /* one hop, through port 1 */
        memcpy(mad + 12, &(uint32_t){step}, 4);
        mad[17] = 0x11;            /* NodeInfo */
        memset(mad + 32, 0xFF, 4); /* DrSLID and DrDLID */
        umad_set_addr(umad, 0xFFFF, 0, 0, 0);
        if (umad_send(fd, agent, umad, MAD_SIZE, TIMEOUT_MS, 0) < 0) return 1;
    }
    printf("%.0f\n", count / (now() - start));
    return 0;
}

static int echo(int fd, void *umad) {
    uint8_t *mad = umad_get_mad(umad);
    long methods[16 / sizeof(long)] = {1 << GET};
    char issm[256];
    int agent = umad_register(fd, SA_CLASS, 2, 1, methods);
    /* Traps come to whoever holds IsSM, and ibsim crashes a client that has not registered them. */
    if (agent < 0 || umad_register(fd, LID_ROUTED, 1, 0, methods) < 0 ||
        umad_get_issm_path(NULL, 0, issm, sizeof issm) < 0 || open(issm, O_RDWR) < 0)
        return 1;
    puts("ready");
    fflush(stdout);
    for (;;) {
        int length = MAD_SIZE;
        if (umad_recv(fd, umad, &length, -1) != agent || umad_status(umad)) continue;
        mad[3] |= 0x80;
        if (umad_send(fd, agent, umad, MAD_SIZE, 0, 0) < 0) return 1;
    }
}

int main(int argc, char **argv) {
    int fd, status = 2;
    if (umad_init() || (fd = umad_open_port(NULL, 0)) < 0) return 1;
    void *umad = calloc(1, umad_size() + MAD_SIZE);
    if (!umad) return 1;
    if (argc == 4 && !strcmp(argv[1], "smps")) status = flood(fd, umad, atol(argv[2]), atol(argv[3]));
    if (argc == 2 && !strcmp(argv[1], "sa")) status = echo(fd, umad);
    free(umad);
    return status;
}
