/* A runtime of the test program's own. */
#ifndef TEST_STACK_FIXTURE_H
#define TEST_STACK_FIXTURE_H

#include "support.h"

static jts_runtime *runtime;

static inline int test_create_runtime(void **state)
{
    (void)state;
    runtime = test_runtime(NULL);
    return 0;
}

static inline int test_destroy_runtime(void **state)
{
    (void)state;
    return jts_runtime_destroy(runtime) != JTS_OK;
}

#endif
