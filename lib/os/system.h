/* The process, its threads, clocks and pages. All are signal-safe but where noted. */
#ifndef JTS_OS_SYSTEM_H
#define JTS_OS_SYSTEM_H

#include <jitscope/base.h>

#include <pthread.h>

uint64_t jts_os_now_ns(void); /* monotonic */
uint32_t jts_os_process_id(void);
uint32_t jts_os_thread_id(void);
size_t jts_os_page_size(void);

/* Zeroed private pages, or NULL. */
void *jts_os_map(size_t size);
void jts_os_unmap(void *memory, size_t size);

/* NULL if it is unset or empty, or the process is setuid or setgid. Not signal-safe. */
const char *jts_os_setting(const char *name);

/* A thread that takes none of the host's signals. Not signal-safe. */
jts_status jts_os_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
