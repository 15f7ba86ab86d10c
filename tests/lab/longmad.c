/* Preloaded ahead of libumad2sim, in the manager and its clients alike: carries SA MADs whole,
 * as the kernel's RMPP does. ibsim alone delivers just their first 224 bytes. What does not fit
 * goes through a file in the folder named by LONGMAD, and the MAD carries the file's name.
 * An SA request that gets no answer also expires, which it never does on ibsim. So does a trap,
 * whose TrapRepress ibsim discards: a standby OpenSM would wait for that for ever. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_FD = 1024, FDS = 64, MAD_SIZE = 256, DELIVERED = 224, COMMON_HEADER = 24, SA_DATA = 56, SA_CLASS = 3 };
enum { WAITING = 512, TICK_MS = 100, TID_LOW = 12, RESPONSE = 0x80, TRAP = 5 };
#define MARK "longmad-"
#define NEXT(name) ({ static __typeof__(name) *next; next ?: (next = dlsym(RTLD_NEXT, #name)); })

/* A message stays here until a read offers room for all of it. */
static struct { ib_user_mad_t *umad; size_t size; } held[FDS];

/* Requests still waiting for an answer: the umad header and the MAD's common header. */
static struct { int fd; long deadline; uint8_t start[sizeof(ib_user_mad_t) + COMMON_HEADER]; } waiting[WAITING];
static pthread_mutex_t waiting_lock = PTHREAD_MUTEX_INITIALIZER;

static int is_simulated(int fd) { return fd >= FIRST_FD && fd < FIRST_FD + FDS; }
static int rmpp_active(const uint8_t *mad) { return mad[26] & 1; }
static int expires(const uint8_t *mad) { return mad[1] == SA_CLASS ? !(mad[3] & RESPONSE) : mad[3] == TRAP; }

static long now_ms(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

static void start_timer(int fd, const ib_user_mad_t *umad) {
    pthread_mutex_lock(&waiting_lock);
    for (int i = 0; i < WAITING; i++)
        if (!waiting[i].fd) {
            waiting[i].fd = fd;
            waiting[i].deadline = now_ms() + (long)umad->timeout_ms * (umad->retries + 1);
            memcpy(waiting[i].start, umad, umad_size() + COMMON_HEADER);
            break;
        }
    pthread_mutex_unlock(&waiting_lock);
}

static void stop_timer(int fd, const uint8_t *mad) {
    pthread_mutex_lock(&waiting_lock);
    for (int i = 0; i < WAITING; i++)
        if (waiting[i].fd == fd && !memcmp((uint8_t *)umad_get_mad(waiting[i].start) + TID_LOW, mad + TID_LOW, 4)) {
            waiting[i].fd = 0;
            break;
        }
    pthread_mutex_unlock(&waiting_lock);
}

static void hold_expired(int fd) {
    long now = now_ms();
    pthread_mutex_lock(&waiting_lock);
    for (int i = 0; i < WAITING && !held[fd - FIRST_FD].umad; i++)
        if (waiting[i].fd == fd && waiting[i].deadline <= now) {
            size_t size = held[fd - FIRST_FD].size = umad_size() + COMMON_HEADER;
            held[fd - FIRST_FD].umad = memcpy(malloc(sizeof waiting[i].start), waiting[i].start, size);
            held[fd - FIRST_FD].umad->status = ETIMEDOUT;
            waiting[i].fd = 0;
        }
    pthread_mutex_unlock(&waiting_lock);
}

static FILE *spill_file(const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%.40s", getenv("LONGMAD"), name);
    FILE *file = fopen(path, mode);
    if (!file) abort();
    if (*mode == 'r') unlink(path);
    return file;
}

ssize_t write(int fd, const void *buffer, size_t size) {
    static const uint8_t zeros[MAD_SIZE];
    static int serial;
    if (!is_simulated(fd) || size < umad_size() + SA_DATA) return NEXT(write)(fd, buffer, size);
    const uint8_t *mad = umad_get_mad((void *)buffer);
    size_t length = size - umad_size();
    if (mad[1] == SA_CLASS && length > MAD_SIZE && !rmpp_active(mad)) return errno = EINVAL, -1;
    if (expires(mad) && ((const ib_user_mad_t *)buffer)->timeout_ms) start_timer(fd, buffer);
    if (mad[1] != SA_CLASS) return NEXT(write)(fd, buffer, size);

    uint8_t packet[sizeof(ib_user_mad_t) + MAD_SIZE] = {0}, *sent = umad_get_mad(packet);
    memcpy(packet, buffer, umad_size() + (length < MAD_SIZE ? length : MAD_SIZE));
    if (!rmpp_active(mad)) length = MAD_SIZE;
    if (length > MAD_SIZE || memcmp(sent + DELIVERED, zeros, MAD_SIZE - DELIVERED)) {
        char name[41];
        snprintf(name, sizeof name, MARK "%d-%d", getpid(), __atomic_fetch_add(&serial, 1, __ATOMIC_RELAXED));
        FILE *file = spill_file(name, "w");
        fwrite(length > MAD_SIZE ? mad : sent, 1, length, file);
        fclose(file);
        strcpy((char *)sent + SA_DATA, name);
        length = MAD_SIZE;
    }
    return NEXT(write)(fd, packet, umad_size() + length) < 0 ? -1 : (ssize_t)size;
}

static ssize_t receive(int fd) {
    ib_user_mad_t *umad = calloc(1, umad_size() + MAD_SIZE);
    ssize_t size = NEXT(read)(fd, umad, umad_size() + MAD_SIZE);
    if (size < 0) return free(umad), errno = EAGAIN, -1;
    uint8_t *mad = umad_get_mad(umad);
    memset(mad + DELIVERED, 0, MAD_SIZE - DELIVERED);
    if (umad->status ? expires(mad) : mad[1] == SA_CLASS && mad[3] & RESPONSE) stop_timer(fd, mad);
    if (mad[1] == SA_CLASS && !memcmp(mad + SA_DATA, MARK, strlen(MARK))) {
        FILE *file = spill_file((char *)mad + SA_DATA, "r");
        fseek(file, 0, SEEK_END);
        size = umad_size() + ftell(file);
        ib_user_mad_t *larger = realloc(umad, size + MAD_SIZE);
        if (!larger) abort();
        umad = larger;
        fseek(file, COMMON_HEADER, SEEK_SET);
        if (!fread((uint8_t *)umad_get_mad(umad) + COMMON_HEADER, size - umad_size() - COMMON_HEADER, 1, file)) abort();
        fclose(file);
    }
    umad->length = size;
    held[fd - FIRST_FD].umad = umad;
    return held[fd - FIRST_FD].size = size;
}

ssize_t read(int fd, void *buffer, size_t room) {
    if (!is_simulated(fd)) return NEXT(read)(fd, buffer, room);
    __auto_type message = &held[fd - FIRST_FD];
    if (!message->umad && receive(fd) < 0) return -1;
    memcpy(buffer, message->umad, room < message->size ? room : message->size);
    if (room < message->size) return errno = ENOSPC, -1;
    free(message->umad);
    message->umad = NULL;
    return message->size;
}

/* glibc declares `fds` as write-only, which it is not. */
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
int poll(struct pollfd *fds, nfds_t count, int timeout) {
    if (count != 1 || !is_simulated(fds->fd)) return NEXT(poll)(fds, count, timeout);
    for (int left = timeout; !held[fds->fd - FIRST_FD].umad; left -= timeout < 0 ? 0 : TICK_MS) {
        int last = timeout >= 0 && left <= TICK_MS, ready = NEXT(poll)(fds, 1, last ? left : TICK_MS);
        if (ready) return ready;
        hold_expired(fds->fd);
        if (last && !held[fds->fd - FIRST_FD].umad) return 0;
    }
    return fds->revents = POLLIN, 1;
}
