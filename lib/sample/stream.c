/* Subscriptions. Each has its own listener, so the registry tells it of the code that exists. */
#include "sample/state.h"

#include "base/error.h"
#include "os/system.h"

#include <stdlib.h>

static void mark_subscription(jts_sampler *sampler, uint64_t *time_ns)
{
    pthread_mutex_lock(&sampler->delivery);
    *time_ns = jts_os_now_ns();
    pthread_mutex_unlock(&sampler->delivery);
}

static void unlink_subscription(void *argument)
{
    const jts_subscription *subscription = argument;
    jts_sampler *sampler = subscription->sampler;
    jts_subscription **link = &sampler->subscriptions;
    while (*link != subscription)
        link = &(*link)->next;
    *link = subscription->next;
    if (!sampler->subscriptions)
        jts_stream_free_buffers(sampler);
}

static void end_subscription(jts_subscription *subscription, bool listening)
{
    jts_sampler *sampler = subscription->sampler;
    const bool last = sampler->subscriptions == subscription && !subscription->next;
    if (last)
        jts_sampler_stop(sampler);
    mark_subscription(sampler, &subscription->until_ns);
    if (listening)
        (void)jts_listener_remove(sampler->runtime, jts_stream_queue_event, subscription);
    jts_stream_drain(sampler->runtime, unlink_subscription, subscription);
    if (last)
        jts_worker_stop(&sampler->worker);
    free(subscription);
}

static jts_status link_subscription(jts_subscription *subscription)
{
    jts_sampler *sampler = subscription->sampler;
    pthread_mutex_lock(&sampler->delivery);
    jts_stream_deliver(sampler);
    const jts_status status = jts_stream_refresh_libraries(sampler);
    for (size_t i = 0; i < sampler->libraries.count; i++)
        subscription->subscriber->library(&sampler->libraries.items[i], subscription->user);
    subscription->next = sampler->subscriptions;
    sampler->subscriptions = subscription;
    pthread_mutex_unlock(&sampler->delivery);
    return status;
}

static jts_status begin_subscription(jts_subscription *subscription, bool *listening)
{
    jts_sampler *sampler = subscription->sampler;
    JTS_TRY(link_subscription(subscription));
    JTS_TRY(jts_sampler_tend_worker(sampler));
    JTS_TRY(jts_listener_add(sampler->runtime, jts_stream_queue_event, subscription, true));
    *listening = true;
    jts_stream_flush(sampler);
    mark_subscription(sampler, &subscription->from_ns);
    return sampler->sampling ? JTS_OK : jts_sampler_start(sampler);
}

jts_status jts_stream_subscribe(jts_runtime *runtime, const jts_subscriber *subscriber, void *user)
{
    jts_sampler *sampler = runtime->sampler;
    jts_subscription *subscription = malloc(sizeof *subscription);
    if (!subscription)
        return JTS_FAIL_MEMORY();
    *subscription = (jts_subscription){.sampler = sampler,
                                       .subscriber = subscriber,
                                       .user = user,
                                       .from_ns = UINT64_MAX,
                                       .until_ns = UINT64_MAX};
    bool listening = false;
    pthread_mutex_lock(&sampler->control);
    const jts_status status = begin_subscription(subscription, &listening);
    if (status != JTS_OK)
        end_subscription(subscription, listening);
    pthread_mutex_unlock(&sampler->control);
    return status;
}

void jts_stream_unsubscribe(jts_runtime *runtime, const jts_subscriber *subscriber, void *user)
{
    jts_sampler *sampler = runtime->sampler;
    pthread_mutex_lock(&sampler->control);
    jts_subscription *subscription = sampler->subscriptions;
    while (subscription && (subscription->subscriber != subscriber || subscription->user != user))
        subscription = subscription->next;
    if (subscription)
        end_subscription(subscription, true);
    pthread_mutex_unlock(&sampler->control);
}
