/* This process as a machine. */
#include "arch/host.h"
#include "base/error.h"
#include "base/util.h"
#include "machine/machine.h"
#include "os/code.h"
#include "os/system.h"

#include <errno.h>

/* Each span that is replaced becomes a mapping of its own, and Linux allows a process 65,530. */
enum { NATIVE_SPAN_BYTES = 16 << 10 };

_Thread_local jts_thread_block jts_native_block = {.hook.idle_top = jts_no_calls};

static jts_addr native_map(jts_machine *machine, size_t size, jts_addr near)
{
    (void)machine;
    return jts_os_map_code(size, near, JTS_NEAR_BYTES);
}

static jts_status native_write(jts_machine *machine, const jts_code_region *region,
                               jts_addr address, const void *bytes, size_t size)
{
    (void)machine;
    const size_t span = JTS_MAX(jts_os_page_size(), (size_t)NATIVE_SPAN_BYTES);
    const size_t offset = (size_t)(address - region->start) % span;
    return jts_os_replace_code(address - offset, (size_t)jts_align_up(offset + size, span), offset,
                               bytes, size);
}

static void native_flush(jts_machine *machine, jts_addr address, size_t size)
{
    (void)machine;
    jts_os_flush_code(address, size);
}

static void *native_alloc_data(jts_machine *machine, size_t size)
{
    (void)machine;
    return jts_os_map(size);
}

static void native_free_data(jts_machine *machine, void *memory, size_t size)
{
    (void)machine;
    jts_os_unmap(memory, size);
}

static jts_status native_call(jts_machine *machine, jts_addr function, const jts_addr *args,
                              size_t count, jts_addr *result)
{
    (void)machine;
    uint64_t words[JTS_CALL_MAX_WORDS] = {0};
    for (size_t i = 0; i < count; i++)
        words[i] = args[i];
    *result = jts_call_words((jts_host_function)(uintptr_t)function, words);
    return JTS_OK;
}

static jts_status native_bind(jts_machine *machine, jts_host_function function,
                              const jts_signature *signature, jts_addr *address)
{
    (void)machine;
    (void)signature;
    *address = (uintptr_t)function;
    return JTS_OK;
}

static const jts_machine_ops native_ops = {.write_code = native_write,
                                           .flush_code = native_flush,
                                           .alloc_data = native_alloc_data,
                                           .free_data = native_free_data,
                                           .call = native_call,
                                           .bind = native_bind};

static jts_machine native_machine = {
    .ops = &native_ops, .heap.map = native_map, .heap_lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_native_heap(void)
{
    pthread_mutex_lock(&native_machine.heap_lock);
}

static void unlock_native_heap(void)
{
    pthread_mutex_unlock(&native_machine.heap_lock);
}

static void describe_native_machine(void)
{
    /* Both are in static thread-local storage, so their offsets hold for every thread. Without
     * `volatile`, gcc folds the subtraction into a 32-bit load that ld cannot relocate. */
    const volatile uintptr_t thread_pointer = (uintptr_t)__builtin_thread_pointer();
    native_machine.block_offset = (int32_t)((uintptr_t)&jts_native_block - thread_pointer);
    native_machine.errno_offset = (int32_t)((uintptr_t)&errno - thread_pointer);
    native_machine.arch = jts_host_arch;
    native_machine.cpu = jts_host_cpu();
    pthread_atfork(lock_native_heap, unlock_native_heap, unlock_native_heap);
}

jts_machine *jts_machine_native(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_native_machine);
    return &native_machine;
}
