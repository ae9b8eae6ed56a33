/* An adapter for `jitscope check`, around a tiny A32 back end that uses jitscope's stubs. */
#include <jitscope/check.h>

#include <string.h>

/* The back end. */

typedef struct assembler {
    uint8_t bytes[JTS_PROBE_MAX_BYTES];
    size_t size;
} assembler;

static void emit_bytes(assembler *out, const void *bytes, size_t size)
{
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void emit(assembler *out, uint32_t instruction)
{
    emit_bytes(out, &instruction, sizeof instruction);
}

static void emit_prologue(assembler *out)
{
    emit(out, 0xe92d4800); /* push {fp, lr} */
    emit(out, 0xe1a0b00d); /* mov fp, sp */
}

static void emit_return(assembler *out, bool framed)
{
    emit(out, framed ? 0xe8bd8800 : 0xe12fff1e); /* pop {fp, pc}, or bx lr */
}

/* The adapter. */

static jts_status compile(const jts_port *port, const jts_probe *probe)
{
    assembler out;
    jts_code code = {.name = probe->name, .address = probe->address};
    jts_status status = jts_emit_entry_site(probe->runtime, &port->site, out.bytes,
                                            sizeof out.bytes, probe->address, &code.entry_site);
    if (status != JTS_OK)
        return status;
    out.size = code.entry_site.size;

    if (probe->framed)
        emit_prologue(&out);
    emit_bytes(&out, probe->body, probe->body_size);
    emit_return(&out, probe->framed);

    code.size = out.size;
    code.frame = jts_frame_standard(port->isa,
                                    probe->framed ? JTS_PROLOGUE_FRAME_POINTER : JTS_PROLOGUE_LEAF);
    status = jts_machine_write_code(jts_runtime_machine(probe->runtime), probe->address, out.bytes,
                                    out.size);
    return status == JTS_OK ? jts_code_added(probe->runtime, &code) : status;
}

const jts_port jts_check_port = {
    .version = JTS_PORT_VERSION,
    .name = "example",
    .isa = JTS_ISA_ARM,
    .offers = JTS_OFFERS_ALL,
    .site = {.save = JTS_SAVE_ALL},
    .compile = compile,
};
