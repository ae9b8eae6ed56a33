#include "os/thread_key.h"

#include "base/error.h"

#include <stdatomic.h>

jts_status jts_thread_key_prepare(_Atomic pthread_key_t *key, void (*at_exit)(void *value))
{
    pthread_key_t none = JTS_NO_THREAD_KEY;
    pthread_key_t made;
    if (*key != none)
        return JTS_OK;
    if (pthread_key_create(&made, at_exit) != 0)
        return JTS_FAIL(JTS_ERR_LIMIT, "the process has no thread key to spare");
    if (!atomic_compare_exchange_strong(key, &none, made))
        pthread_key_delete(made);
    return JTS_OK;
}
