/* What the tests of librsm share. Each program runs its cases in turn, until one fails. */
#ifndef CHECK_H
#define CHECK_H

#include "../../c-examples/example.h"

#define ASSERT(condition)                                                               \
    do {                                                                                \
        if (!(condition)) {                                                             \
            fprintf(stderr, "%s:%d: %s (last error: %s)\n", __FILE__, __LINE__, #condition, \
                    rsm_last_error());                                                  \
            exit(1);                                                                    \
        }                                                                               \
    } while (0)
#define OK(call) ASSERT((call) == RSM_OK)
#define FAILS(call, status, text) ASSERT((call) == (status) && strstr(rsm_last_error(), text))

#define CASES(...)                                                                     \
    int main(void)                                                                     \
    {                                                                                  \
        const struct { const char *name; void (*run)(void); } cases[] = {__VA_ARGS__}; \
        for (size_t n = 0; n < sizeof cases / sizeof cases[0]; n++) {                  \
            fprintf(stderr, "%s\n", cases[n].name);                                    \
            cases[n].run();                                                            \
        }                                                                              \
        return puts("passed") < 0;                                                     \
    }
#define CASE(name) {#name, name}

enum { GET = 1, SET = 2, TRAP = 5, TRAP_REPRESS = 7, GET_TABLE = 0x12, GET_RESPONSE = 0x81 };
enum { SA = 3, DIRECTED = 0x81, NODE_INFO = 0x11, SM_INFO = 0x20 };

/* MADs are big-endian. The cases use raw offsets, so that they do not lean on rsm_fields.h. */
static inline uint64_t get(const uint8_t *bytes, size_t count)
{
    uint64_t value = 0;
    while (count--)
        value = value << 8 | *bytes++;
    return value;
}

static inline void put(uint8_t *bytes, size_t count, uint64_t value)
{
    for (; count--; value >>= 8)
        bytes[count] = (uint8_t)value;
}

/* The common header of a request. Its transaction ID stays 0, so librsm chooses one. */
static inline void put_header(uint8_t *mad, uint8_t mgmt_class, uint8_t version, uint8_t method,
                              uint16_t attribute)
{
    mad[0] = 1;
    mad[1] = mgmt_class;
    mad[2] = version;
    mad[3] = method;
    put(mad + 16, 2, attribute);
}

/* ft2:4, with h0 and h1 on ports 1 and 2 of one leaf as the local adapters. */
static inline RsmContext *simulated(void)
{
    RsmContext *context;
    OK(rsm_context_new(&context));
    OK(rsm_context_set_option(context, "sim.fabric=ft2:4"));
    OK(rsm_context_set_option(context, "sim.node=h0,h1"));
    OK(rsm_context_use_transport(context, "sim"));
    return context;
}

/* A directed Get. `path` has a character for each hop's port. */
static inline void directed_get(uint8_t *mad, uint16_t attribute, const char *path)
{
    memset(mad, 0, 256);
    put_header(mad, DIRECTED, 1, GET, attribute);
    put(mad + 32, 4, 0xffffffff);
    mad[7] = (uint8_t)strlen(path);
    memcpy(mad + 129, path, mad[7]);
}

#endif
