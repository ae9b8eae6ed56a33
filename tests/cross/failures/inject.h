/* Makes one of the library's allocations or system calls fail, and counts what it holds. */
#ifndef TEST_INJECT_H
#define TEST_INJECT_H

/* The calling thread's `nth` call from now fails; 0 fails none. */
void inject_failure(unsigned nth);

/* The function that was made to fail, or NULL. */
const char *inject_victim(void);

typedef struct holdings {
    long allocations;
    long mapped_pages;
    long timers;
    long threads;
    long descriptors;
} holdings;

holdings inject_holdings(void);

#endif
