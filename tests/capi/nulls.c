/* Runs the calls that the test writes from the header's declarations. */
#include "check.h"

int main(void)
{
    RsmContext *context = simulated();
    RsmWrapper wrapper = {.size = sizeof wrapper};
    RsmManager *manager;
    RsmEngine *engine;
    RsmPort *port, *engines_port;
    OK(rsm_port_open(context, "sim0", &port));
    OK(rsm_port_open(context, "sim1", &engines_port));
    OK(rsm_engine_new(engines_port, &engine));
    OK(rsm_engine_take(engine, 256, &wrapper));
    OK(rsm_manager_new(context, &manager));

    /* A new one for each use. It serves as any struct or output, and as a wrapper on loan. */
#define room ((void *)(RsmWrapper[32]){wrapper})
#include "calls.h"
    return 0;
}
