#ifndef JTS_OS_THREAD_KEY_H
#define JTS_OS_THREAD_KEY_H

#include <jitscope/base.h>

#include <pthread.h>

#define JTS_NO_THREAD_KEY ((pthread_key_t)-1)

/* Makes the key if it is still JTS_NO_THREAD_KEY. Threads may race, and a failure may be retried.
 */
jts_status jts_thread_key_prepare(_Atomic pthread_key_t *key, void (*at_exit)(void *value));

#endif
