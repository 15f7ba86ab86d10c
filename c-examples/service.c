/*
 * A service plugin. It asks the node at the other end of the local port's cable for its NodeInfo
 * again and again, counts the answers, and raises a problem while none comes.
 *
 *   rsm --plugin build/service.so --plugin-option pulse.interval_ms=200
 *   rsm ctl pulse count
 */
#include <rsm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned long interval_ms, answers;
} Pulse;

static RsmStatus read_options(Pulse *pulse, const RsmOptions *options, RsmError *error)
{
    const char *given = options->get(options->context, "interval_ms");
    char *end;
    unsigned long interval_ms = strtoul(given ? given : "1000", &end, 10);
    if (*end || interval_ms < 1 || interval_ms > 60000) {
        snprintf(error->message, sizeof error->message, "interval_ms is from 1 to 60000");
        return RSM_ERROR_INVALID;
    }
    pulse->interval_ms = interval_ms;
    return RSM_OK;
}

static RsmStatus create(const RsmOptions *options, void **state, RsmError *error)
{
    Pulse pulse = {0, 0};
    RsmStatus status = read_options(&pulse, options, error);
    if (status != RSM_OK)
        return status;
    if (!(*state = malloc(sizeof pulse)))
        return RSM_ERROR_OTHER;
    memcpy(*state, &pulse, sizeof pulse);
    return RSM_OK;
}

static RsmStatus reconfigure(void *state, const RsmServiceHost *host, const RsmOptions *options,
                             RsmError *error)
{
    (void)host;
    return read_options(state, options, error);
}

static RsmStatus wait_for_next(void *state, const RsmServiceHost *host, RsmError *error)
{
    return host->set_timer(host->context, 0, ((Pulse *)state)->interval_ms * 1000000u, error);
}

static RsmStatus on_timer(void *state, const RsmServiceHost *host, uint64_t timer, RsmError *error)
{
    /* A directed Get(NodeInfo) of one hop, out of port 1. */
    const uint8_t smp[256] = {1, 0x81, 1, 1, [7] = 1, [17] = 0x11,
                              [32] = 0xFF, 0xFF, 0xFF, 0xFF, [129] = 1};
    const RsmAddress directed = {.lid = 0xFFFF};
    (void)state, (void)timer;
    return host->request(host->context, 0, &directed, smp, sizeof smp, error);
}

static RsmStatus on_reply(void *state, const RsmServiceHost *host, uint64_t token,
                          const uint8_t *mad, size_t len, RsmError *error)
{
    const RsmFinding silence = {.size = sizeof silence,
                                .kind = "no_pulse",
                                .severity = RSM_SEVERITY_WARNING,
                                .text = "the neighbour does not answer",
                                .cure = "check the local port's cable"};
    RsmStatus status = host->set_problems(host->context, &silence, mad ? 0 : 1, error);
    (void)token, (void)len;
    ((Pulse *)state)->answers += mad != NULL;
    return status == RSM_OK ? wait_for_next(state, host, error) : status;
}

static RsmStatus on_command(void *state, const RsmServiceHost *host, const RsmCommand *command,
                            RsmError *error)
{
    const Pulse *pulse = state;
    char line[80];
    (void)host;
    if (command->count != 1 || strcmp(command->words[0], "count") != 0) {
        snprintf(error->message, sizeof error->message, "its one command is `count`");
        return RSM_ERROR_INVALID;
    }
    snprintf(line, sizeof line,
             command->json ? "{\"answers\":%lu,\"interval_ms\":%lu}" : "%lu answers, %lu ms apart",
             pulse->answers, pulse->interval_ms);
    command->print(command->context, line);
    return RSM_OK;
}

static RsmStatus on_scrape(void *state, const RsmServiceHost *host, const RsmMetrics *metrics,
                           RsmError *error)
{
    (void)host, (void)error;
    metrics->family(metrics->context, "pulse_answers_total", "Answers from the neighbour.");
    metrics->sample(metrics->context, NULL, 0, (double)((Pulse *)state)->answers);
    return RSM_OK;
}

static const RsmService service = {
    .size = sizeof service,
    .problem_kinds = "no_pulse",
    .start = wait_for_next,
    .on_timer = on_timer,
    .on_reply = on_reply,
    .on_command = on_command,
    .on_scrape = on_scrape,
    .reconfigure = reconfigure,
};
static const char *const layout[] = RSM_LAYOUT;
static const RsmPlugin plugin = {
    .size = sizeof plugin,
    .layout = layout,
    .name = "pulse",
    .description = "Watches the local port's neighbour",
    .create = create,
    .destroy = free,
    .service = &service,
};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    (void)host;
    return index == 0 ? &plugin : NULL;
}
