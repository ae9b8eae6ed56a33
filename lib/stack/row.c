#include "stack/row.h"

#include <string.h>

static jts_rule rule_after_call(const jts_arch *arch, unsigned reg)
{
    if (reg != JTS_REG_RETURN)
        return jts_rule_make(reg, JTS_PLACE_IN_REG, (int32_t)reg);
    return arch->link == JTS_REG_NONE
               ? jts_rule_make(reg, JTS_PLACE_AT_CFA, -(int32_t)arch->info.word_bytes)
               : jts_rule_make(reg, JTS_PLACE_IN_REG, (int32_t)arch->link);
}

void jts_row_start(jts_row *row, const jts_arch *arch)
{
    /* Rules past `count` are never read, and to clear them would take most of the time. */
    memset(row, 0, offsetof(jts_row, rules));
    memset(row->vectors, 0, sizeof row->vectors);
    row->cfa_reg = (uint8_t)arch->sp;
    row->cfa_offset = arch->link == JTS_REG_NONE ? (int32_t)arch->info.word_bytes : 0;
    row->return_rule = rule_after_call(arch, JTS_REG_RETURN);
}

static unsigned rule_index(const jts_row *row, unsigned reg)
{
    unsigned index = 0;
    while (index < row->count && jts_rule_reg(row->rules[index]) != reg)
        index++;
    return index;
}

jts_rule jts_row_get(const jts_row *row, unsigned reg)
{
    if (reg == JTS_REG_RETURN)
        return row->return_rule;
    const unsigned index = rule_index(row, reg);
    return index < row->count ? row->rules[index]
                              : jts_rule_make(reg, JTS_PLACE_IN_REG, (int32_t)reg);
}

void jts_row_set(jts_row *row, unsigned reg, jts_place place, int32_t value)
{
    const jts_rule rule = jts_rule_make(reg, place, value);
    if (reg == JTS_REG_RETURN) {
        row->return_rule = rule;
        return;
    }
    const unsigned index = rule_index(row, reg);
    if (place == JTS_PLACE_IN_REG && value == (int32_t)reg) {
        if (index < row->count)
            row->rules[index] = row->rules[--row->count];
        return;
    }
    row->rules[index] = rule;
    if (index == row->count)
        row->count++;
}

void jts_row_restore(jts_row *row, const jts_arch *arch, unsigned reg)
{
    const jts_rule rule = rule_after_call(arch, reg);
    jts_row_set(row, reg, jts_rule_place(rule), jts_rule_value(rule));
}

void jts_row_apply(jts_row *row, jts_row *kept, const jts_arch *arch, const jts_frame_step *step)
{
    switch (step->rule) {
    case JTS_FRAME_CFA:
        row->cfa_reg = (uint8_t)step->reg;
        row->cfa_offset = step->value;
        break;
    case JTS_FRAME_SAVED:
        if (jts_is_vector(arch, step->reg))
            row->vectors[step->reg - arch->frames->first_vector] = step->value;
        else
            jts_row_set(row, step->reg, JTS_PLACE_AT_CFA, step->value);
        break;
    case JTS_FRAME_MOVED:
        jts_row_set(row, step->reg, JTS_PLACE_IN_REG, step->value);
        break;
    case JTS_FRAME_RESTORED:
        if (jts_is_vector(arch, step->reg))
            row->vectors[step->reg - arch->frames->first_vector] = 0;
        else
            jts_row_restore(row, arch, step->reg);
        break;
    case JTS_FRAME_SIGNED:
        row->flags = step->value ? JTS_ROW_SIGNED : 0;
        break;
    case JTS_FRAME_REMEMBER:
        *kept = *row;
        break;
    case JTS_FRAME_RECALL:
        *row = *kept;
        break;
    case JTS_FRAME_EXIT:
        row->exit_offset = step->value;
        break;
    }
}

static jts_frame_step step_for_rule(const jts_arch *arch, jts_rule rule, int32_t offset)
{
    const unsigned reg = jts_rule_reg(rule);
    if (rule == rule_after_call(arch, reg))
        return (jts_frame_step){offset, JTS_FRAME_RESTORED, reg, 0};
    const bool moved = jts_rule_place(rule) == JTS_PLACE_IN_REG;
    return (jts_frame_step){offset, moved ? JTS_FRAME_MOVED : JTS_FRAME_SAVED, reg,
                            jts_rule_value(rule)};
}

size_t jts_row_diff(const jts_row *from, const jts_row *to, const jts_arch *arch, int32_t offset,
                    jts_frame_step steps[JTS_ROW_MAX_CHANGES])
{
    size_t count = 0;
    if (from->cfa_reg != to->cfa_reg || from->cfa_offset != to->cfa_offset)
        steps[count++] = (jts_frame_step){offset, JTS_FRAME_CFA, to->cfa_reg, to->cfa_offset};
    if ((from->flags ^ to->flags) & JTS_ROW_SIGNED)
        steps[count++] =
            (jts_frame_step){offset, JTS_FRAME_SIGNED, 0, (to->flags & JTS_ROW_SIGNED) != 0};
    if (from->return_rule != to->return_rule)
        steps[count++] = step_for_rule(arch, to->return_rule, offset);
    /* Rules keep their order, so most rows begin alike. */
    unsigned alike = 0;
    while (alike < from->count && alike < to->count && from->rules[alike] == to->rules[alike])
        alike++;
    for (unsigned i = alike; i < to->count; i++)
        if (jts_row_get(from, jts_rule_reg(to->rules[i])) != to->rules[i])
            steps[count++] = step_for_rule(arch, to->rules[i], offset);
    for (unsigned i = alike; i < from->count; i++) {
        const unsigned reg = jts_rule_reg(from->rules[i]);
        if (rule_index(to, reg) == to->count)
            steps[count++] = (jts_frame_step){offset, JTS_FRAME_RESTORED, reg, 0};
    }
    if (!memcmp(from->vectors, to->vectors, sizeof to->vectors))
        return count;
    for (unsigned i = 0; i < JTS_SAVED_VECTORS; i++)
        if (from->vectors[i] != to->vectors[i])
            steps[count++] =
                (jts_frame_step){offset, to->vectors[i] ? JTS_FRAME_SAVED : JTS_FRAME_RESTORED,
                                 arch->frames->first_vector + i, to->vectors[i]};
    return count;
}
