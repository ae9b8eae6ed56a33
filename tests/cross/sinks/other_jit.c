/* Another JIT is linked in. It has strong definitions of GDB's symbols, and knows no lock of ours.
 */
#include "outputs.h"

#include <pthread.h>
#include <stdatomic.h>

struct {
    uint32_t version, action;
    jts_gdb_entry *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

static atomic_uint announcements;
static atomic_bool stop;
static jts_gdb_entry theirs[8];

void __jit_debug_register_code(void)
{
    announcements++;
}

static void link_theirs(jts_gdb_entry *entry)
{
    *entry = (jts_gdb_entry){.next = __jit_debug_descriptor.first, .bytes = "theirs", .size = 7};
    if (entry->next)
        entry->next->previous = entry;
    __jit_debug_descriptor.first = entry;
}

static void *churn_theirs(void *unused)
{
    uint64_t seed = 1;
    do {
        jts_gdb_entry *entry = &theirs[test_random(&seed) % 8];
        if (entry->next)
            entry->next->previous = entry->previous;
        *(entry->previous ? &entry->previous->next : &__jit_debug_descriptor.first) = entry->next;
        link_theirs(entry);
    } while (!stop);
    return NULL;
}

static void both_jits_change_the_shared_list_at_once(void **state)
{
    for (size_t i = 0; i < 8; i++)
        link_theirs(&theirs[i]);
    jts_runtime *runtime = test_runtime("gdb");
    pthread_t thread;
    require(!pthread_create(&thread, NULL, churn_theirs, NULL));
    for (jts_addr i = 0; i < 5000; i++)
        assert_ok(jts_code_added(runtime, &(jts_code){"ours", 0x1000 + i % 3, 1}));
    stop = true;
    pthread_join(thread, NULL);

    require(announcements > 5000);
    require(test_gdb_mentions("ours") == 3 && test_gdb_mentions("theirs") == 8);
    assert_ok(jts_runtime_destroy(runtime));
    require(test_gdb_mentions("ours") == 0 && test_gdb_mentions("theirs") == 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_jits_change_the_shared_list_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
