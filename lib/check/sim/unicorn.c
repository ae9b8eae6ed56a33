/* The simulator and the disassembler, for the conformance kit. */
#include "base/util.h"
#include "sim/sim.h"

#include <jitscope/check.h>

#include <capstone/capstone.h>

enum { LONGEST_INSTRUCTION = 15 };

static uint64_t fingerprint(jts_machine *sim, bool vector, unsigned index)
{
    static const struct {
        int first_vector, controls[3];
    } names[] = {[JTS_ISA_ARM] = {UC_ARM_REG_D0, {UC_ARM_REG_APSR_NZCV, UC_ARM_REG_FPSCR}},
                 [JTS_ISA_ARM64] = {UC_ARM64_REG_Q0,
                                    {UC_ARM64_REG_NZCV, UC_ARM64_REG_FPCR, UC_ARM64_REG_FPSR}},
                 [JTS_ISA_X86] = {UC_X86_REG_XMM0, {UC_X86_REG_EFLAGS, UC_X86_REG_MXCSR}},
                 [JTS_ISA_X64] = {UC_X86_REG_XMM0, {UC_X86_REG_EFLAGS, UC_X86_REG_MXCSR}}};
    const jts_isa isa = jts_machine_isa(sim);
    const int reg = vector ? names[isa].first_vector + (int)index : names[isa].controls[index];
    uint64_t halves[2] = {0};
    if (reg)
        uc_reg_read(((jts_sim *)sim)->engine, reg, halves);
    return halves[0] + 3 * halves[1];
}

static bool disassemble(jts_isa isa, bool thumb, jts_addr address, char *text, size_t capacity)
{
    static const struct {
        cs_arch arch;
        cs_mode mode;
    } targets[] = {[JTS_ISA_ARM] = {CS_ARCH_ARM, CS_MODE_ARM},
                   [JTS_ISA_ARM64] = {CS_ARCH_ARM64, CS_MODE_ARM},
                   [JTS_ISA_X86] = {CS_ARCH_X86, CS_MODE_32},
                   [JTS_ISA_X64] = {CS_ARCH_X86, CS_MODE_64}};
    csh handle;
    if (cs_open(targets[isa].arch, thumb ? CS_MODE_THUMB : targets[isa].mode, &handle) != CS_ERR_OK)
        return false;
    /* Capstone reads only what the instruction needs. */
    cs_insn *instruction;
    const size_t count =
        cs_disasm(handle, jts_pointer(address), LONGEST_INSTRUCTION, address, 1, &instruction);
    if (count) {
        snprintf(text, capacity, "%s%s%s", instruction->mnemonic, *instruction->op_str ? " " : "",
                 instruction->op_str);
        cs_free(instruction, count);
    }
    cs_close(&handle);
    return count != 0;
}

const jts_check_simulator *jts_check_unicorn(void)
{
    static const jts_check_simulator unicorn = {.create = jts_sim_create,
                                                .set_step = jts_sim_set_step,
                                                .call = jts_sim_call,
                                                .fault = jts_sim_fault,
                                                .fingerprint = fingerprint,
                                                .disassemble = disassemble};
    return &unicorn;
}
