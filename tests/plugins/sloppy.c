/* Plugins that work, but break rules of the conformance suite. */

#include "rsm.h"

#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static RsmStatus dawdle(void *state, const RsmRequest *request, const RsmReply *reply,
                        RsmError *error)
{
    usleep(6000);
    return RSM_OK;
}

static RsmStatus mumble(void *state, const RsmServiceHost *host, const RsmCommand *command,
                        RsmError *error)
{
    command->print(command->context, "fine");
    return RSM_OK;
}

static RsmStatus misname(void *state, const RsmServiceHost *host, const RsmMetrics *metrics,
                         RsmError *error)
{
    metrics->family(metrics->context, "two words", "");
    return RSM_OK;
}

static RsmStatus mind(void *state, const RsmServiceHost *host, const RsmEvent *event,
                      RsmError *error)
{
    return event->kind == RSM_EVENT_LINK_DOWN ? RSM_ERROR_OTHER : RSM_OK;
}

static RsmStatus balk(void *state, const RsmRequest *request, const RsmReply *reply, RsmError *error)
{
    return RSM_ERROR_OTHER;
}

static RsmStatus shirk(void *state, const RsmFabric *fabric, uint8_t *tables, RsmError *error)
{
    return RSM_ERROR_OTHER;
}

static const RsmClaim claim = {.methods = {1 << 1}, .mgmt_class = 9, .class_version = 1};
static const RsmReceiver dawdler = {.size = sizeof dawdler, .claims = &claim, .claim_count = 1,
                                    .flags = RSM_RECEIVER_NEVER_BLOCKS, .receive = dawdle};
static const RsmClaim other = {.methods = {1 << 1}, .mgmt_class = 10, .class_version = 1};
static const RsmReceiver balker = {.size = sizeof balker, .claims = &other, .claim_count = 1, .receive = balk};
static const RsmRouter shirker = {.size = sizeof shirker, .route = shirk};
static const RsmService mumbler = {.size = sizeof mumbler, .on_command = mumble,
                                   .on_scrape = misname, .on_event = mind};
static const char *const layout[] = RSM_LAYOUT;
static const RsmPlugin plugins[] = {
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "dawdler", .receiver = &dawdler},
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "mumbler", .service = &mumbler},
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "balker", .receiver = &balker},
    {.size = sizeof(RsmPlugin), .layout = layout, .name = "shirker", .router = &shirker},
};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    return index < 4 ? &plugins[index] : NULL;
}
