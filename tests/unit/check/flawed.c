/* Adapters with one flaw each, for `jitscope check --port`. */
#include <jitscope/check.h>

#if defined(FLAW_no_symbol)
const jts_port my_port = {.version = JTS_PORT_VERSION};
#elif defined(FLAW_old_version)
const jts_port jts_check_port = {.version = JTS_PORT_VERSION + 1};
#else
static jts_status compile_without_site(const jts_port *port, const jts_probe *probe)
{
    (void)port;
    puts("the adapter's own output");
    return jts_machine_write_code(jts_runtime_machine(probe->runtime), probe->address, probe->body,
                                  probe->body_size);
}

const jts_port jts_check_port = {.version = JTS_PORT_VERSION,
                                 .name = "<a> & \"b\" # SKIP\nok 9 \xff caf\xc3\xa9",
                                 .isa = JTS_ISA_X86,
                                 .offers = JTS_OFFERS_ENTRY_HOOK,
                                 .compile = compile_without_site};
#endif
