#include "arch/arch.h"

#include "base/error.h"
#include "base/writer.h"

static const jts_arch *const every_arch[] = {&jts_arch_arm, &jts_arch_arm64, &jts_arch_x86,
                                             &jts_arch_x64};

const jts_arch *jts_arch_get(jts_isa isa)
{
    const size_t index = (size_t)isa - 1;
    return index < JTS_COUNT(every_arch) ? every_arch[index] : NULL;
}

const jts_isa_info *jts_isa_describe(jts_isa isa)
{
    const jts_arch *arch = jts_arch_get(isa);
    return arch ? &arch->info : NULL;
}

jts_status jts_isa_parse(const char *name, jts_isa *isa)
{
    if (!name || !isa)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the ISA's name or its result is NULL");
    char names[64];
    jts_writer known = jts_writer_over(names, sizeof names);
    for (size_t i = 0; i < JTS_COUNT(every_arch); i++) {
        if (strcmp(name, every_arch[i]->info.name) == 0) {
            *isa = every_arch[i]->info.isa;
            return JTS_OK;
        }
        jts_put_format(&known, i ? ", %s" : "%s", every_arch[i]->info.name);
    }
    return JTS_FAIL(JTS_ERR_ARGUMENT, "unknown target '%s'; the known ones are %s", name, names);
}
