/* Uses what an ordinary program does: headers, libm, a thread, an exit handler and exit. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *worker(void *unused)
{
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
    return unused;
}

static void farewell(void)
{
    puts("farewell");
}

int main(int argc, char **argv)
{
    pthread_t thread;
    atexit(farewell);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    printf("%s %.3f\n", argv[1], sqrt(argc));
    exit(7);
}
