/* Fills, overwrites and compares registers. */
#include "check/rig.h"

#include <stdlib.h>

enum { STATE_HEX_MAX_BYTES = 16 };

uint64_t jts_rig_random(jts_rig *rig)
{
    const uint64_t high = (uint32_t)jrand48(rig->random);
    return high << 32 | (uint32_t)jrand48(rig->random);
}

void jts_kept_add(const jts_rig *rig, const jts_live_set *live, jts_kept *kept)
{
    const jts_cpu *cpu = &rig->machine->cpu;
    const unsigned bytes =
        live->vector_bytes ? JTS_MIN(live->vector_bytes, cpu->vector_bytes) : cpu->vector_bytes;
    kept->general |= live->general;
    kept->flags |= live->flags;
    for (unsigned reg = 0; reg < cpu->vector_count; reg++)
        if (live->vector >> reg & 1)
            kept->vector_bytes[reg] = JTS_MAX(kept->vector_bytes[reg], bytes);
}

jts_kept jts_kept_of(const jts_rig *rig, const jts_live_set *live,
                     const jts_harness_convention *convention)
{
    jts_kept kept = {0};
    jts_kept_add(rig, live, &kept);
    jts_kept_add(rig, &convention->preserved, &kept);
    return kept;
}

static bool state_is_data_register(const jts_rig *rig, unsigned reg)
{
    return reg != rig->arch->sp && reg != rig->arch->link;
}

static bool control_is_kept(const jts_kept *kept, const jts_control *control)
{
    const bool is_flag = control->kind == JTS_CONTROL_FLAGS || control->kind == JTS_CONTROL_MODE;
    return is_flag ? kept->flags : kept->everything;
}

static uint32_t control_get(const jts_state *state, const jts_control *control)
{
    uint32_t word;
    memcpy(&word, (const uint8_t *)&state->cpu + control->offset, sizeof word);
    return word & control->varied;
}

static void control_set(jts_state *state, const jts_control *control, uint32_t bits)
{
    uint8_t *at = (uint8_t *)&state->cpu + control->offset;
    uint32_t word;
    memcpy(&word, at, sizeof word);
    word = (word & ~control->varied) | (bits & control->varied) | control->always_set;
    memcpy(at, &word, sizeof word);
}

static unsigned state_masks(const jts_rig *rig, unsigned *bytes)
{
    *bytes = 0;
    return rig->harness->masks ? rig->harness->masks(&rig->machine->cpu, bytes) : 0;
}

/* Changes every byte. */
static void state_scramble(jts_rig *rig, uint8_t *bytes, size_t size)
{
    uint64_t noise = jts_rig_random(rig);
    for (size_t at = 0; at < size; at += sizeof noise) {
        const size_t part = JTS_MIN(sizeof noise, size - at);
        uint64_t word = 0;
        memcpy(&word, bytes + at, part);
        word ^= noise | UINT64_C(0x0101010101010101);
        memcpy(bytes + at, &word, part);
        noise = noise * UINT64_C(0x9e3779b97f4a7c15) + 1;
    }
}

static void state_scramble_registers(jts_rig *rig, const jts_kept *kept)
{
    jts_cpu_state *cpu = &rig->state.cpu;
    for (unsigned reg = 0; reg < rig->arch->general_count; reg++) {
        if (!state_is_data_register(rig, reg) || kept->general >> reg & 1)
            continue;
        /* The lowest byte is the register's number. */
        state_scramble(rig, (uint8_t *)&cpu->general[reg], rig->word);
        cpu->general[reg] = (cpu->general[reg] & ~UINT64_C(0xff)) | reg;
    }
    const unsigned width = rig->machine->cpu.vector_bytes;
    for (unsigned reg = 0; reg < rig->machine->cpu.vector_count; reg++)
        state_scramble(rig, cpu->vectors + reg * width + kept->vector_bytes[reg],
                       width - kept->vector_bytes[reg]);
    unsigned mask_bytes;
    const unsigned masks = state_masks(rig, &mask_bytes);
    state_scramble(rig, cpu->masks, masks * mask_bytes);
    rig->state.error_number = (int)(jts_rig_random(rig) >> 33);
}

static void state_scramble_floats(jts_rig *rig, unsigned depth)
{
    const jts_float_stack *stack = rig->harness->float_stack;
    if (!stack)
        return;
    state_scramble(rig, (uint8_t *)&rig->state.cpu + stack->values,
                   stack->capacity * JTS_X87_VALUE_BYTES);
    stack->set_depth(&rig->state.cpu, depth);
}

void jts_state_fill(jts_rig *rig, const jts_kept *live, jts_addr sp)
{
    state_scramble_registers(rig, &(jts_kept){0});
    for (size_t i = 0; i < rig->harness->control_count; i++) {
        const jts_control *control = &rig->harness->controls[i];
        const bool varies = control_is_kept(live, control) || control->kind == JTS_CONTROL_FLAGS;
        control_set(&rig->state, control, varies ? (uint32_t)jts_rig_random(rig) : 0);
    }
    /* Full, empty and anything, in turn. */
    const unsigned depths[] = {live->floats, 0,
                               (unsigned)(jts_rig_random(rig) % (live->floats + 1))};
    const bool stacked = live->floats && !rig->at_rest;
    state_scramble_floats(rig, stacked ? depths[rig->float_fills++ % JTS_COUNT(depths)] : 0);
    if (live->everything && rig->harness->rest)
        rig->harness->rest(&rig->machine->cpu, &rig->state.cpu,
                           rig->at_rest ? 1 : rig->float_fills);
    for (unsigned reg = 0; rig->fills_zeros && reg < rig->arch->general_count; reg++)
        if (state_is_data_register(rig, reg))
            rig->state.cpu.general[reg] = 0;
    *jts_state_sp(rig) = sp;
}

void jts_state_clobber(jts_rig *rig, const jts_kept *kept)
{
    state_scramble_registers(rig, kept);
    /* Flags that are always inverted could stand in for a comparison that was never made. */
    const uint32_t spared = jts_rig_random(rig) & 1 ? (uint32_t)jts_rig_random(rig) : 0;
    for (size_t i = 0; i < rig->harness->control_count; i++) {
        const jts_control *control = &rig->harness->controls[i];
        /* C has a callee keep the floating-point control, so only a stub that promises to restore
         * it sees it changed. */
        if (control->kind == JTS_CONTROL_FLAGS || control->kind == JTS_CONTROL_MASK ||
            (control->kind == JTS_CONTROL_FLOAT && rig->kept_at_entry.everything && !rig->at_rest))
            control_set(&rig->state, control, ~control_get(&rig->state, control) ^ spared);
    }
    state_scramble_floats(rig, 0);
}

/* Says whose value `found` is, if it is a register's. */
static const char *state_origin(const jts_rig *rig, const jts_state *expected, jts_addr found,
                                char *text, size_t capacity)
{
    const unsigned reg = found & 0xff;
    text[0] = '\0';
    if (reg >= rig->arch->general_count)
        return text;
    if (expected->cpu.general[reg] == found)
        snprintf(text, capacity, ", which belongs in %s", rig->arch->register_names[reg]);
    else if (rig->clobbers.cpu.general[reg] == found)
        snprintf(text, capacity, ", which the hook left in %s", rig->arch->register_names[reg]);
    return text;
}

static void compare_general(jts_rig *rig, const jts_state *expected, const jts_kept *kept,
                            const char *where)
{
    for (unsigned reg = 0; reg < rig->arch->general_count; reg++) {
        const jts_addr wanted = expected->cpu.general[reg], found = rig->state.cpu.general[reg];
        const bool watched = reg == rig->arch->sp
                                 ? rig->watch & JTS_WATCH_SP
                                 : rig->watch & JTS_WATCH_GENERAL && kept->general >> reg & 1 &&
                                       state_is_data_register(rig, reg);
        char origin[48];
        if (watched && found != wanted)
            jts_rig_fail(rig, reg, "%s %s: expected %#llx, found %#llx%s",
                         rig->arch->register_names[reg], where, JTS_HEX(wanted), JTS_HEX(found),
                         state_origin(rig, expected, found, origin, sizeof origin));
    }
}

static const char *state_hex(const uint8_t *bytes, size_t size, char *text)
{
    for (size_t i = 0; i < size; i++)
        sprintf(text + 2 * i, "%02x", bytes[size - 1 - i]);
    return text;
}

typedef struct state_part {
    const char *bank;
    unsigned reg;
    size_t offset;     /* of the register in the state */
    size_t start, end; /* the bytes of it to compare */
    unsigned suspect;
} state_part;

static void compare_part(jts_rig *rig, const jts_state *expected, state_part part,
                         const char *where)
{
    for (size_t at = part.start; at < part.end; at += STATE_HEX_MAX_BYTES) {
        const size_t size = JTS_MIN(part.end - at, (size_t)STATE_HEX_MAX_BYTES);
        const uint8_t *wanted = (const uint8_t *)&expected->cpu + part.offset + at;
        const uint8_t *found = (const uint8_t *)&rig->state.cpu + part.offset + at;
        if (!memcmp(wanted, found, size))
            continue;
        const bool by_hook =
            !memcmp(found, (const uint8_t *)&rig->clobbers.cpu + part.offset + at, size);
        char wanted_text[2 * STATE_HEX_MAX_BYTES + 1], found_text[sizeof wanted_text];
        jts_rig_fail(rig, by_hook ? JTS_BLAME_HOOK : part.suspect,
                     "%s%u (bytes %zu to %zu) %s: expected 0x%s, found 0x%s%s", part.bank, part.reg,
                     at, at + size - 1, where, state_hex(wanted, size, wanted_text),
                     state_hex(found, size, found_text), by_hook ? ", which the hook left" : "");
    }
}

static void compare_vectors(jts_rig *rig, const jts_state *expected, const jts_kept *kept,
                            const char *where)
{
    const jts_harness *harness = rig->harness;
    const jts_cpu *cpu = &rig->machine->cpu;
    const bool wide = rig->watch & JTS_WATCH_FULL_WIDTH;
    for (unsigned reg = 0; reg < cpu->vector_count; reg++) {
        const unsigned bytes = kept->vector_bytes[reg];
        const unsigned base = JTS_MIN(bytes, harness->base_vector_bytes);
        const state_part part = {harness->vector_name,
                                 reg,
                                 JTS_STATE_AT(vectors) + reg * cpu->vector_bytes,
                                 rig->watch & JTS_WATCH_VECTORS ? 0 : base,
                                 wide ? bytes : base,
                                 JTS_BLAME_VECTOR + reg};
        compare_part(rig, expected, part, where);
    }
    unsigned bytes;
    for (unsigned reg = 0; wide && kept->everything && reg < state_masks(rig, &bytes); reg++) {
        const state_part part = {
            harness->mask_name, reg, JTS_STATE_AT(masks) + reg * bytes, 0, bytes, JTS_BLAME_NONE};
        compare_part(rig, expected, part, where);
    }
}

static bool control_is_watched(const jts_rig *rig, const jts_control *control)
{
    unsigned bytes;
    if (control->kind == JTS_CONTROL_MASK)
        return rig->watch & JTS_WATCH_FULL_WIDTH && state_masks(rig, &bytes);
    return rig->watch &
           (control->kind == JTS_CONTROL_FLOAT ? JTS_WATCH_FLOAT_CONTROL : JTS_WATCH_FLAGS);
}

static unsigned control_suspect(const jts_rig *rig, const jts_control *control)
{
    const unsigned index = (control->offset - JTS_STATE_AT(control)) / (unsigned)sizeof(uint64_t);
    if (rig->simulator && index < JTS_TRACED_CONTROLS)
        return JTS_BLAME_CONTROL + index;
    const bool by_hook = control_get(&rig->state, control) == control_get(&rig->clobbers, control);
    return by_hook ? JTS_BLAME_HOOK : JTS_BLAME_NONE;
}

static void compare_controls(jts_rig *rig, const jts_state *expected, const jts_kept *kept,
                             const char *where)
{
    for (size_t i = 0; i < rig->harness->control_count; i++) {
        const jts_control *control = &rig->harness->controls[i];
        const uint32_t wanted = control_get(expected, control);
        const uint32_t found = control_get(&rig->state, control);
        if (control_is_kept(kept, control) && control_is_watched(rig, control) && found != wanted)
            jts_rig_fail(rig, control_suspect(rig, control),
                         "%s %s: expected %#x, found %#x (of the bits %#x)", control->name, where,
                         wanted, found, control->varied);
    }
}

static void compare_floats(jts_rig *rig, const jts_state *expected, const char *where)
{
    const jts_float_stack *stack = rig->harness->float_stack;
    const unsigned wanted = stack->depth(&expected->cpu), found = stack->depth(&rig->state.cpu);
    if (found != wanted)
        jts_rig_fail(rig, JTS_BLAME_NONE, "the x87 stack %s: expected %u values, found %u", where,
                     wanted, found);
    for (unsigned i = 0; i < wanted; i++) {
        const state_part part = {
            "st",          i, stack->values + i * JTS_X87_VALUE_BYTES, 0, JTS_X87_VALUE_BYTES,
            JTS_BLAME_NONE};
        compare_part(rig, expected, part, where);
    }
}

void jts_state_compare(jts_rig *rig, const jts_state *expected, const jts_kept *kept,
                       const char *where)
{
    compare_general(rig, expected, kept, where);
    compare_vectors(rig, expected, kept, where);
    compare_controls(rig, expected, kept, where);
    if (rig->watch & JTS_WATCH_FLOAT_STACK && rig->harness->float_stack)
        compare_floats(rig, expected, where);
    if (rig->watch & JTS_WATCH_ERRNO && kept->everything &&
        rig->state.error_number != expected->error_number)
        jts_rig_fail(rig, JTS_BLAME_HOOK, "errno %s: expected %d, found %d", where,
                     expected->error_number, rig->state.error_number);
}

void jts_state_require_c(jts_rig *rig, const char *hook)
{
    const jts_addr sp = *jts_state_sp(rig) + jts_rig_pushed(rig);
    const unsigned alignment = rig->arch->stack_alignment;
    if (rig->watch & JTS_WATCH_ALIGNMENT && sp % alignment)
        jts_rig_fail(rig, JTS_BLAME_LATEST,
                     "%s at the call of the %s: expected a multiple of %u, found %#llx",
                     rig->arch->register_names[rig->arch->sp], hook, alignment, JTS_HEX(sp));
    for (size_t i = 0; i < rig->harness->control_count; i++) {
        const jts_control *control = &rig->harness->controls[i];
        if (control->kind == JTS_CONTROL_MODE && control_is_watched(rig, control) &&
            control_get(&rig->state, control))
            jts_rig_fail(rig, JTS_BLAME_LATEST, "%s in the %s: expected it clear, found it set",
                         control->name, hook);
    }
    const jts_float_stack *stack = rig->harness->float_stack;
    if (rig->watch & JTS_WATCH_FLOAT_STACK && stack && stack->depth(&rig->state.cpu))
        jts_rig_fail(rig, JTS_BLAME_LATEST,
                     "the x87 stack in the %s: expected it empty, found %u values", hook,
                     stack->depth(&rig->state.cpu));
}

void jts_state_push_return(jts_rig *rig, jts_addr address)
{
    if (rig->arch->link == JTS_REG_NONE)
        jts_word_store(*jts_state_sp(rig) -= rig->word, rig->word, address);
    else
        rig->state.cpu.general[rig->arch->link] = address;
}

jts_addr jts_state_pop_return(jts_rig *rig)
{
    if (rig->arch->link != JTS_REG_NONE)
        return rig->state.cpu.general[rig->arch->link];
    *jts_state_sp(rig) += rig->word;
    return jts_word_load(*jts_state_sp(rig) - rig->word, rig->word);
}

jts_regs jts_state_regs(const jts_rig *rig, jts_addr pc)
{
    jts_regs regs = {.pc = pc & ~rig->arch->mode_bits};
    memcpy(regs.general, rig->state.cpu.general, sizeof regs.general);
    return regs;
}
