/* The adapter of the stubs in ports/, which use nothing of jitscope's. */
#include "kit.h"

#include "base/error.h"
#include "base/util.h"

enum { SLOT_BYTES = 1024, RETURN_BYTES = 4 };

typedef struct slot {
    char fault[32];
    uint32_t size, cells_offset, unused[2];
    uint8_t code[SLOT_BYTES - 48];
} slot;

static void *cells;

static jts_status set_hooks(const jts_port *port, jts_runtime *runtime, const jts_port_hooks *hooks)
{
    const unsigned word = jts_isa_describe(port->isa)->word_bytes;
    if (!cells)
        JTS_TRY(jts_machine_alloc_data(jts_runtime_machine(runtime), 2 * word, &cells));
    jts_word_store(jts_address(cells), word, hooks->entry);
    jts_word_store(jts_address(cells) + word, word, hooks->user);
    return JTS_OK;
}

static jts_status compile(const jts_port *port, const jts_probe *probe)
{
    const slot *stub = port->user;
    uint8_t code[JTS_PROBE_MAX_BYTES];
    memcpy(code, stub->code, stub->size);
    jts_word_store(jts_address(code + stub->cells_offset), jts_isa_describe(port->isa)->word_bytes,
                   jts_address(cells));
    memcpy(code + stub->size, probe->body, probe->body_size);
    memcpy(code + stub->size + probe->body_size, stub->code + stub->size, RETURN_BYTES);
    return jts_machine_write_code(jts_runtime_machine(probe->runtime), probe->address, code,
                                  stub->size + probe->body_size + RETURN_BYTES);
}

static const slot *find_slot(const char *fault)
{
    size_t size;
    const char *path = test_format(PORTS_DIR "/%s.bin", jts_isa_describe(kit_isa())->name);
    const slot *slots = (const slot *)test_read(path, &size);
    for (size_t i = 0; i < size / sizeof *slots; i++)
        if (!strcmp(slots[i].fault, fault))
            return &slots[i];
    fail_with("%s has no fault '%s'", path, fault);
}

jts_port kit_written_port(const char *fault)
{
    const jts_live_set live = {
        .general = UINT32_MAX, .vector = 0xff, .vector_bytes = 16, .flags = true};
    const bool win64 = !strncmp(fault, "win64", strlen("win64"));
    return (jts_port){.version = JTS_PORT_VERSION,
                      .name = fault,
                      .isa = kit_isa(),
                      .offers = JTS_OFFERS_ENTRY_HOOK,
                      .site = {.save = JTS_SAVE_DECLARED, .live_at_entry = live},
                      .compile = compile,
                      .user = (void *)find_slot(fault),
                      .set_hooks = set_hooks,
                      .hook_convention = win64 ? JTS_CONVENTION_WIN64 : JTS_CONVENTION_PLATFORM};
}
