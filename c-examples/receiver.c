/*
 * A receiver plugin. It answers Get of attribute 0x10 in the vendor class 0x09 with a greeting.
 *
 *   rsm --plugin build/receiver.so --plugin-option greeter.greeting=hello
 */
#include <rsm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GET = 1, GET_RESPONSE = 0x81, HEADER = 24, LONGEST = 32 };

static RsmStatus create(const RsmOptions *options, void **state, RsmError *error)
{
    const char *given = options->get(options->context, "greeting");
    const char *greeting = given ? given : "welcome";
    if (strlen(greeting) > LONGEST) {
        snprintf(error->message, sizeof error->message, "a greeting has at most %d bytes", LONGEST);
        return RSM_ERROR_INVALID;
    }
    /* The options live only until this returns. */
    if (!(*state = malloc(LONGEST + 1)))
        return RSM_ERROR_OTHER;
    strcpy(*state, greeting);
    return RSM_OK;
}

/* Several threads may be here at once, so it only reads its state. */
static RsmStatus receive(void *state, const RsmRequest *request, const RsmReply *reply,
                         RsmError *error)
{
    uint8_t *mad = reply->resize(reply->context, 256);
    (void)error;
    memcpy(mad, request->mad, HEADER);
    mad[3] = GET_RESPONSE;
    snprintf((char *)mad + HEADER, 64, "%s, LID %u", (const char *)state, request->from->lid);
    return RSM_OK;
}

static const RsmClaim claims[] = {
    {.mgmt_class = 0x09, .class_version = 1, .methods = {1 << GET}, .attribute = 0x10},
};
static const RsmReceiver receiver = {
    .size = sizeof receiver,
    .claims = claims,
    .claim_count = sizeof claims / sizeof claims[0],
    .flags = RSM_RECEIVER_NEVER_BLOCKS,
    .receive = receive,
};
static const char *const layout[] = RSM_LAYOUT;
static const RsmPlugin plugin = {
    .size = sizeof plugin,
    .layout = layout,
    .name = "greeter",
    .description = "Greets whoever asks",
    .create = create,
    .destroy = free,
    .receiver = &receiver,
};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    (void)host;
    return index == 0 ? &plugin : NULL;
}
