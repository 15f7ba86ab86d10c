/* A service that does on command what the host must refuse or outlast. */
#include <rsm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static RsmStatus create(const RsmOptions *options, void **state, RsmError *error)
{
    (void)state, (void)error;
    while (options->get(options->context, "hang"))
        pause();
    return RSM_OK;
}

static RsmStatus on_command(void *state, const RsmServiceHost *host, const RsmCommand *command,
                            RsmError *error)
{
    const char *word = command->words[0], *text = "";
    const RsmAddress directed = {.lid = 0xFFFF};
    uint8_t smp[256] = {1, 0x81, 1, 1, [17] = 0x11, [32] = 0xFF, 0xFF, 0xFF, 0xFF};
    RsmFinding finding = {.size = sizeof finding, .kind = word, .text = "a \033[2J finding"};
    RsmStatus status = RSM_OK;
    const RsmPlace *places;
    size_t count;
    (void)state;

    if (!strcmp(word, "hang")) {
        for (;;)
            pause();
    } else if (!strcmp(word, "set")) {
        smp[3] = 2;
        status = host->request(host->context, 0, &directed, smp, sizeof smp, error);
    } else if (!strcmp(word, "flood")) {
        while (status == RSM_OK)
            status = host->request(host->context, 0, &directed, smp, sizeof smp, error);
    } else if (!strcmp(word, "folder")) {
        status = host->state_folder(host->context, &text, error);
    } else if (!strcmp(word, "escape")) {
        text = "\033[2Jplain";
    } else {
        status = host->select(host->context, command->words[1], &places, &count, error);
        if (status != RSM_OK)
            return status;
        finding.place = places[0];
        status = !strcmp(word, "remark") ? host->note(host->context, &finding, error)
                                         : host->set_problems(host->context, &finding, 1, error);
        text = host->name_of(host->context, finding.place.guid);
    }
    command->print(command->context, text);
    return status;
}

static RsmStatus on_scrape(void *state, const RsmServiceHost *host, const RsmMetrics *metrics,
                           RsmError *error)
{
    const RsmOption label = {"name", "a\"b\\c\nd"};
    (void)state, (void)host, (void)error;
    metrics->family(metrics->context, "wayward", "Two\nlines.");
    metrics->sample(metrics->context, &label, 1, 0.5);
    return RSM_OK;
}

static const RsmService service = {.size = sizeof service,
                                   .problem_kinds = "declared",
                                   .on_command = on_command,
                                   .on_scrape = on_scrape};
static const char *const layout[] = RSM_LAYOUT;
static const RsmPlugin plugin = {
    .size = sizeof plugin, .layout = layout, .name = "wayward", .create = create, .service = &service};

const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)
{
    (void)host;
    return index == 0 ? &plugin : NULL;
}
