#include "sim/guest.h"

/* Unicorn copies a register's whole width, and the widest that we name is an xmm register. */
enum { REGISTER_WORDS = 2 };

uint64_t jts_sim_read_reg(uc_engine *engine, int reg)
{
    uint64_t value[REGISTER_WORDS] = {0};
    uc_reg_read(engine, reg, value);
    return value[0];
}

uc_err jts_sim_write_reg(uc_engine *engine, int reg, uint64_t value)
{
    const uint64_t whole[REGISTER_WORDS] = {value};
    return uc_reg_write(engine, reg, whole);
}

void jts_plan_on_stack(jts_plan *plan, unsigned index, unsigned alignment)
{
    jts_place *place = &plan->args[index];

    place->stack_offset = (unsigned)jts_align_up(plan->stack_bytes, alignment);
    plan->stack_bytes = place->stack_offset + place->bytes;
}

void jts_plan_in_order(jts_plan *plan, const int *integers, const int *floats)
{
    for (unsigned i = 0; i < plan->signature.count; i++) {
        const int **next = jts_type_is_float(plan->signature.args[i]) ? &floats : &integers;
        if (**next)
            plan->args[i].reg = *(*next)++;
        else
            jts_plan_on_stack(plan, i, plan->word_bytes);
    }
}
