/* Finds the guest's bad accesses, without slowing the good ones where Unicorn allows that. */
#include "sim/sim.h"

#include "base/error.h"

static bool on_bad_access(uc_engine *engine, uc_mem_type type, uint64_t address, int size,
                          int64_t value, void *user)
{
    (void)engine;
    (void)size;
    (void)value;
    jts_sim *sim = user;
    if (!sim->halting) {
        if (type == UC_MEM_FETCH_UNMAPPED || type == UC_MEM_FETCH_PROT)
            sim->pc = address;
        sim->fault.address = address;
        jts_sim_record_fault(sim, JTS_FAULT_MEMORY);
    }
    return false;
}

static uc_err add_access_hook(jts_sim *sim)
{
    return uc_hook_add(sim->engine, &sim->access_hook, UC_HOOK_MEM_INVALID, (void *)on_bad_access,
                       sim, 1, 0);
}

#if UC_API_MAJOR > 2 || UC_API_MINOR >= 1

enum { LARGEST_PAGE_BYTES = 4096 };

/* A store takes Unicorn's slow path if its page is executable or has any memory hook. So data pages
 * are not executable, and the hook is there only from the TLB miss of a bad access to its fault. */
static bool fill_tlb(uc_engine *engine, uint64_t page, uc_mem_type type, uc_tlb_entry *entry,
                     void *user)
{
    (void)engine;
    jts_sim *sim = user;
    entry->paddr = page;
    if (type != UC_MEM_FETCH && jts_sim_is_data(sim, page, 1)) {
        entry->perms = UC_PROT_READ | UC_PROT_WRITE;
        return true;
    }
    /* After each run Unicorn looks up the byte before the run's end, and that is no fault. */
    if (type == UC_MEM_FETCH && sim->machine.host_return - 1 - page < LARGEST_PAGE_BYTES) {
        entry->perms = UC_PROT_EXEC;
        return true;
    }
    if (type != UC_MEM_WRITE && jts_sim_is_code(sim, page)) {
        entry->perms = UC_PROT_READ | UC_PROT_EXEC;
        return true;
    }
    entry->perms = UC_PROT_ALL; /* Unicorn's own map refuses it, with the exact address */
    return sim->access_hook || add_access_hook(sim) == UC_ERR_OK;
}

jts_status jts_sim_watch_accesses(jts_sim *sim)
{
    uc_hook hook;
    JTS_TRY(jts_sim_check(uc_ctl_tlb_mode(sim->engine, UC_TLB_VIRTUAL), "use its virtual TLB"));
    return jts_sim_check(
        uc_hook_add(sim->engine, &hook, UC_HOOK_TLB_FILL, (void *)fill_tlb, sim, 1, 0),
        "watch its TLB");
}

void jts_sim_forget_bad_access(jts_sim *sim)
{
    if (!sim->access_hook)
        return;
    uc_hook_del(sim->engine, sim->access_hook);
    sim->access_hook = 0;
    uc_ctl_flush_tlb(sim->engine);
}

#else

jts_status jts_sim_watch_accesses(jts_sim *sim)
{
    return jts_sim_check(add_access_hook(sim), "watch for faults");
}

void jts_sim_forget_bad_access(jts_sim *sim)
{
    (void)sim;
}

#endif
