/* A plugin that ends the process. FATAL holds the callback, a space and the deed. */

#include "rsm.h"

#include <stdlib.h>
#include <string.h>

static int recurse(volatile int depth)
{
    return depth < 0 ? 0 : recurse(depth + 1) + depth;
}

static void die_in(const char *callback)
{
    const char *order = getenv("FATAL");
    if (!order || strncmp(order, callback, strlen(callback)))
        return;
    if (strstr(order, " abort"))
        abort();
    if (strstr(order, " exit"))
        exit(0);
    if (strstr(order, " overflow"))
        exit(recurse(0));
    *(volatile int *)strstr(order, " no such text") = 0;
}

static RsmStatus create(const RsmOptions *options, void **state, RsmError *error)
{
    (void)options, (void)state, (void)error;
    die_in("create");
    return RSM_OK;
}

static RsmStatus on_event(void *state, const RsmEvent *event, RsmError *error)
{
    (void)state, (void)event, (void)error;
    die_in("on_event");
    return RSM_OK;
}

static const char *const layout[] = RSM_LAYOUT;
static const RsmListener listener = {.size = sizeof listener, .on_event = on_event};
static const RsmPlugin plugin = {
    .size = sizeof plugin, .layout = layout, .name = "fatal", .create = create, .listener = &listener};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    (void)host;
    die_in("rsm_plugin_v1");
    return index == 0 ? &plugin : NULL;
}
