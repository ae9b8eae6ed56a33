#include "code/epoch.h"

_Static_assert(ATOMIC_INT_LOCK_FREE == 2 && ATOMIC_POINTER_LOCK_FREE == 2, "handlers cannot lock");

unsigned jts_epoch_enter(jts_epoch *epoch)
{
    static atomic_uint threads_seen;
    static _Thread_local atomic_uint thread_number;
    unsigned number = atomic_load_explicit(&thread_number, memory_order_relaxed);
    if (!number) {
        number = atomic_fetch_add_explicit(&threads_seen, 1, memory_order_relaxed) + 1;
        atomic_store_explicit(&thread_number, number, memory_order_relaxed);
    }
    const unsigned lane = number % JTS_EPOCH_LANES;
    const unsigned side = atomic_load_explicit(&epoch->side, memory_order_relaxed);
    atomic_fetch_add_explicit(&epoch->lanes[lane].readers[side], 1, memory_order_acquire);
    return lane * 2 + side;
}

void jts_epoch_leave(jts_epoch *epoch, unsigned ticket)
{
    atomic_fetch_sub_explicit(&epoch->lanes[ticket / 2].readers[ticket % 2], 1,
                              memory_order_release);
}

bool jts_epoch_advance(jts_epoch *epoch)
{
    /* Adding 0 is a write, so a reader that enters after it sees all that was unlinked before. */
    const unsigned idle = !atomic_load_explicit(&epoch->side, memory_order_relaxed);
    for (size_t i = 0; i < JTS_EPOCH_LANES; i++)
        if (atomic_fetch_add_explicit(&epoch->lanes[i].readers[idle], 0, memory_order_acq_rel))
            return false;
    atomic_store_explicit(&epoch->side, idle, memory_order_relaxed);
    return true;
}

void jts_epoch_forget_readers(jts_epoch *epoch)
{
    for (size_t i = 0; i < JTS_EPOCH_LANES; i++) {
        atomic_store(&epoch->lanes[i].readers[0], 0);
        atomic_store(&epoch->lanes[i].readers[1], 0);
    }
}
