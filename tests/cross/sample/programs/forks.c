/* Forks twice in a row, as a daemon does, and works in all three processes. */
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    int status = 0;
    if (!fork())
        fork();
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 12; clock() < end;)
        for (int i = 0; i < 100000; i++)
            ;
    wait(&status);
    return status != 0;
}
