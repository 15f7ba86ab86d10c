/* A sound receiver, until the statements in the macro CHANGE alter its tables or its layout text. */

#include "rsm.h"

#include <string.h>

#ifndef CHANGE
#define CHANGE
#endif

#define UNTOUCHED 0x5A

static const char *layout[512] = RSM_LAYOUT;
static uint8_t reloads;

/* Replaces the line that begins with `start`. */
static inline void edit(const char *start, const char *lines)
{
    for (size_t i = 0; layout[i]; i++)
        if (strncmp(layout[i], start, strlen(start)) == 0)
            layout[i] = lines;
}

/* Looks up LID 1 with an output of `size` bytes. Returns where the host stopped writing. */
static uint8_t written(const RsmSubnet *subnet, size_t size)
{
    union { RsmSubnetPort port; uint8_t bytes[sizeof(RsmSubnetPort) + 32]; } output;
    size_t end = sizeof output.bytes;

    memset(output.bytes, UNTOUCHED, end);
    output.port.size = size;
    if (!subnet || !subnet->port_by_lid(subnet->context, 1, &output.port))
        return 0;
    while (output.bytes[end - 1] == UNTOUCHED)
        end--;
    return (uint8_t)end;
}

static RsmStatus receive(void *state, const RsmRequest *request, const RsmReply *reply,
                         RsmError *error)
{
    uint8_t *mad = reply->resize(reply->context, 256);

#ifdef STACK
    volatile uint8_t ballast[STACK];
    for (size_t i = sizeof ballast; i > 0; i--)
        ballast[i - 1] = 0;
#endif
    (void)state, (void)error;
    memcpy(mad, request->mad, 24);
    mad[3] = 0x81;
    mad[24] = reloads;
    mad[25] = written(request->subnet, offsetof(RsmSubnetPort, port_info));
    mad[26] = written(request->subnet, sizeof(RsmSubnetPort) + 16);
    return RSM_OK;
}

static RsmStatus reconfigure(void *state, const RsmOptions *options, RsmError *error)
{
    (void)state, (void)options, (void)error;
    reloads++;
    return RSM_OK;
}

static RsmClaim claim = {.methods = {1 << 1}, .attribute = 0x10, .mgmt_class = 9, .class_version = 1};

/* Each table has room after it for the fields of a later release. */
static struct { RsmReceiver table; uint64_t later[2]; } receiver = {
    {.size = sizeof(RsmReceiver), .claims = &claim, .claim_count = 1, .receive = receive,
     .reconfigure = reconfigure},
    {UINT64_MAX, UINT64_MAX}};

static struct { RsmPlugin table; uint64_t later[2]; } plugin = {
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "probe", .receiver = &receiver.table},
    {UINT64_MAX, UINT64_MAX}};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    (void)host;
    CHANGE;
    return index == 0 ? &plugin.table : NULL;
}
