/* The least that any timed trace does: read the clock at each entry and exit. */
#include "work.h"

static volatile unsigned long long last_ticks;

void __cyg_profile_func_enter(void *function, void *caller);
void __cyg_profile_func_exit(void *function, void *caller)
    __attribute__((alias("__cyg_profile_func_enter")));

void __cyg_profile_func_enter(void *function, void *caller)
{
    (void)function, (void)caller;
    last_ticks = __builtin_ia32_rdtsc();
}

int main(int argc, char **argv)
{
    (void)argc;
    return !work(argv[1]);
}
