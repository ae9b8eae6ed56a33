/* What is the same for every machine. */
#include "machine/machine.h"

#include "base/error.h"

jts_isa jts_machine_isa(const jts_machine *machine)
{
    return machine->arch->info.isa;
}

jts_status jts_machine_alloc_code_near(jts_machine *machine, size_t size, jts_addr near,
                                       jts_addr *address)
{
    if (!machine || !address)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the machine or the place for the address is NULL");
    if (!size)
        return JTS_FAIL(JTS_ERR_EMPTY_RANGE, "cannot allocate 0 bytes of code");
    pthread_mutex_lock(&machine->heap_lock);
    const jts_status status = jts_heap_alloc(&machine->heap, machine, size, near, address);
    pthread_mutex_unlock(&machine->heap_lock);
    return status;
}

jts_status jts_machine_alloc_code(jts_machine *machine, size_t size, jts_addr *address)
{
    return jts_machine_alloc_code_near(machine, size, 0, address);
}

void jts_machine_free_code(jts_machine *machine, jts_addr address, size_t size)
{
    if (!machine || !size)
        return;
    pthread_mutex_lock(&machine->heap_lock);
    jts_heap_free(&machine->heap, address, size);
    pthread_mutex_unlock(&machine->heap_lock);
}

bool jts_machine_owns_code(jts_machine *machine, jts_addr address, size_t size)
{
    pthread_mutex_lock(&machine->heap_lock);
    const bool owned = jts_heap_region(&machine->heap, address, size) != NULL;
    pthread_mutex_unlock(&machine->heap_lock);
    return owned;
}

jts_status jts_machine_write_code(jts_machine *machine, jts_addr address, const void *bytes,
                                  size_t size)
{
    if (!size)
        return JTS_OK;
    if (!machine || !bytes)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the machine or the code to write is NULL");
    pthread_mutex_lock(&machine->heap_lock);
    const jts_code_region *region = jts_heap_region(&machine->heap, address, size);
    const jts_status status =
        region ? machine->ops->write_code(machine, region, address, bytes, size)
               : JTS_FAIL(JTS_ERR_NOT_FOUND,
                          "the %zu bytes at %#llx are not from jts_machine_alloc_code", size,
                          (unsigned long long)address);
    pthread_mutex_unlock(&machine->heap_lock);
    return status;
}

void jts_machine_flush_code(jts_machine *machine, jts_addr address, size_t size)
{
    machine->ops->flush_code(machine, address, size);
}

jts_status jts_machine_alloc_data(jts_machine *machine, size_t size, void **memory)
{
    if (!machine || !size || !memory)
        return JTS_FAIL_SIGNAL_SAFE(JTS_ERR_ARGUMENT, "data needs a machine, a size and a place");
    if (machine->ops->check_room)
        JTS_TRY(machine->ops->check_room(machine));
    *memory = machine->ops->alloc_data(machine, size);
    return *memory ? JTS_OK : JTS_FAIL_MEMORY();
}

void jts_machine_free_data(jts_machine *machine, void *memory, size_t size)
{
    if (machine && memory)
        machine->ops->free_data(machine, memory, size);
}

jts_status jts_machine_call(jts_machine *machine, jts_addr function, const jts_addr *args,
                            size_t count, jts_addr *result)
{
    if (!machine || !function || (count && !args))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the machine, the function or its arguments are NULL");
    if (count > JTS_CALL_MAX_WORDS)
        return JTS_FAIL(JTS_ERR_LIMIT, "a call has at most %d arguments", JTS_CALL_MAX_WORDS);
    jts_addr unused;
    return machine->ops->call(machine, function, args, count, result ? result : &unused);
}

jts_status jts_machine_bind(jts_machine *machine, jts_host_function function, const char *signature,
                            jts_addr *address)
{
    if (!machine || !function || !address)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the machine, the function or its result is NULL");
    jts_signature parsed;
    JTS_TRY(jts_signature_parse(signature, jts_machine_isa(machine), &parsed));
    return machine->ops->bind(machine, function, &parsed, address);
}
