/* Turns a compiler's .eh_frame into frame descriptions. */
#include "base/error.h"
#include "stack/cfi.h"
#include "stack/describe.h"

#include <stdlib.h>

/* Leaves *expressible false for rules that need more than steps can say. */
static jts_status read_fde_steps(jts_cfi *cfi, jts_steps *steps, bool *expressible)
{
    const unsigned sp = cfi->arch->sp;
    jts_row before;
    jts_row_start(&before, cfi->arch);
    steps->count = 0;
    *expressible = false;
    for (jts_addr pc = cfi->start; pc < cfi->end; pc = cfi->next) {
        if (!jts_cfi_seek(cfi, pc) || cfi->beyond_steps || cfi->row.flags & JTS_ROW_SIGNAL ||
            jts_rule_place(cfi->row.return_rule) == JTS_PLACE_NOWHERE ||
            jts_row_get(&cfi->row, sp) != jts_rule_make(sp, JTS_PLACE_IN_REG, (int32_t)sp) ||
            pc - cfi->start > INT32_MAX)
            return JTS_OK;
        if (!JTS_ARRAY_RESERVE(steps, steps->count + JTS_ROW_MAX_CHANGES))
            return JTS_FAIL_MEMORY();
        steps->count += jts_row_diff(&before, &cfi->row, cfi->arch, (int32_t)(pc - cfi->start),
                                     steps->items + steps->count);
        before = cfi->row;
    }
    *expressible = true;
    return JTS_OK;
}

static jts_status visit_fdes(const jts_arch *arch, const jts_image *image, jts_steps *steps,
                             jts_eh_frame_visitor visit, void *user)
{
    jts_reader in = jts_image_at(image, image->address);
    while (in.at < in.end) {
        const jts_addr address = jts_image_address(image, &in);
        const uint64_t length = jts_get_int(&in, 4);
        if (!length && !in.overrun)
            break;
        const bool is_fde = jts_get_int(&in, 4) != 0;
        jts_cfi cfi;
        if (!jts_get(&in, length - 4) || (is_fde && !jts_cfi_open(&cfi, arch, image, address)))
            return JTS_FAIL(JTS_ERR_FORMAT,
                            "the .eh_frame record at offset %zu is malformed or cut short",
                            (size_t)(address - image->address));
        if (!is_fde || cfi.end <= cfi.start)
            continue;
        bool expressible;
        JTS_TRY(read_fde_steps(&cfi, steps, &expressible));
        const jts_frame frame = {.steps = steps->items, .count = steps->count};
        JTS_TRY(visit(cfi.start, (size_t)(cfi.end - cfi.start), expressible ? &frame : NULL, user));
    }
    return JTS_OK;
}

jts_status jts_eh_frame_read(jts_isa isa, const void *section, size_t size, jts_addr address,
                             jts_eh_frame_visitor visit, void *user)
{
    const jts_arch *arch = jts_arch_get(isa);
    if (!arch || !section || !visit)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "reading .eh_frame needs a known ISA, a section and a visitor");
    const jts_image image = {.bytes = section, .size = size, .address = address};
    jts_steps steps = {0};
    const jts_status status = visit_fdes(arch, &image, &steps, visit, user);
    free(steps.items);
    return status;
}
