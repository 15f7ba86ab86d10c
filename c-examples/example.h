/* What the example programs share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <rsm.h>
#include <rsm_mad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A program that opens librsm itself defines this to go through its own pointers. */
#ifndef CALL
#define CALL(function) function
#endif

#define CHECK(call)                                              \
    do {                                                         \
        if ((call) != RSM_OK) {                                  \
            fprintf(stderr, "%s\n", CALL(rsm_last_error)());     \
            exit(1);                                             \
        }                                                        \
    } while (0)

/* Takes `TRANSPORT [PLUGIN.so | NAME.KEY=VALUE]...` from the command line, up to any `--`. */
static inline RsmContext *context_from(int argc, char **argv)
{
    RsmContext *context;
    if (argc < 2) {
        fprintf(stderr, "usage: %s TRANSPORT [PLUGIN.so | NAME.KEY=VALUE]...\n", argv[0]);
        exit(2);
    }
    CHECK(CALL(rsm_context_new)(&context));
    for (int n = 2; n < argc && strcmp(argv[n], "--") != 0; n++) {
        if (strchr(argv[n], '='))
            CHECK(CALL(rsm_context_set_option)(context, argv[n]));
        else
            CHECK(CALL(rsm_context_load)(context, argv[n]));
    }
    CHECK(CALL(rsm_context_use_transport)(context, argv[1]));
    return context;
}

#endif
