#include "check/signature.h"

static const char drawn_letters[] = "bBhHiIlfd";
static ffi_type *const drawn_types[] = {&ffi_type_sint8,  &ffi_type_uint8,  &ffi_type_sint16,
                                        &ffi_type_uint16, &ffi_type_sint32, &ffi_type_uint32,
                                        &ffi_type_sint64, &ffi_type_float,  &ffi_type_double};

static unsigned drawn_below(jts_rig *rig, size_t limit)
{
    return (unsigned)(jts_rig_random(rig) % limit);
}

/* Most signatures lean to one kind of register, so that they run out of it. */
static const char *drawn_alphabet(jts_rig *rig)
{
    static const char *const alphabets[] = {drawn_letters, "bBhHiIl", "fd", "ld", "f", "d"};
    return alphabets[drawn_below(rig, JTS_COUNT(alphabets))];
}

static void drawn_fill_field(jts_rig *rig, char letter, uint8_t *at, size_t size)
{
    const uint64_t bits = jts_rig_random(rig);
    /* Numbers, since the x87 changes a signalling NaN that passes through it. */
    const double real = (double)(int32_t)bits / 3;
    const float single = (float)real;
    memcpy(at,
           letter == 'd'   ? (const void *)&real
           : letter == 'f' ? (const void *)&single
                           : &bits,
           size);
}

static void drawn_value(jts_rig *rig, const char *alphabet, bool is_struct, ffi_abi abi,
                        jts_drawn_value *value)
{
    const unsigned count = is_struct ? 1 + drawn_below(rig, JTS_DRAWN_MAX_FIELDS) : 1;
    *value = (jts_drawn_value){.is_struct = is_struct};
    for (unsigned i = 0; i < count; i++) {
        value->letters[i] = alphabet[drawn_below(rig, strlen(alphabet))];
        value->fields[i] = drawn_types[strchr(drawn_letters, value->letters[i]) - drawn_letters];
    }
    value->structure = (ffi_type){.type = FFI_TYPE_STRUCT, .elements = value->fields};
    value->type = is_struct ? &value->structure : value->fields[0];
    ffi_get_struct_offsets(abi, &value->structure, value->offsets);
    for (unsigned i = 0; i < count; i++)
        drawn_fill_field(rig, value->letters[i], value->sent.bytes + value->offsets[i],
                         value->fields[i]->size);
}

static void drawn_put_type(jts_writer *out, const jts_drawn_value *value)
{
    jts_put_format(out, value->is_struct ? "{%s}" : "%s", value->letters);
}

static void drawn_write_text(const jts_rig *rig, jts_drawn *drawn)
{
    jts_writer out = jts_writer_over(drawn->text, sizeof drawn->text);
    jts_put_text(&out, rig->convention->signature_prefix);
    drawn_put_type(&out, &drawn->result);
    jts_put_text(&out, "(");
    for (unsigned i = 0; i < drawn->count; i++) {
        if (i == drawn->fixed)
            jts_put_text(&out, "...");
        drawn_put_type(&out, &drawn->args[i]);
    }
    jts_put_string(&out, ")");
}

void jts_drawn_draw(jts_rig *rig, jts_drawn_kind kind, jts_drawn *drawn)
{
    /* A simulator calls the callee in the host's own convention. */
    const int own_abi = rig->simulator ? 0 : rig->convention->ffi_abi;
    const ffi_abi abi = own_abi ? (ffi_abi)own_abi : FFI_DEFAULT_ABI;
    const char *alphabet = drawn_alphabet(rig);
    const bool structs = kind == JTS_DRAWN_STRUCT;
    drawn->count = 2 + drawn_below(rig, JTS_DRAWN_MAX_ARGS - 1);
    drawn->fixed =
        kind == JTS_DRAWN_VARIADIC ? 1 + drawn_below(rig, drawn->count / 2) : drawn->count;

    drawn_value(rig, drawn_alphabet(rig), structs, abi, &drawn->result);
    for (unsigned i = 0; i < drawn->count; i++) {
        const bool is_struct = structs && drawn_below(rig, 2);
        const char *letters = is_struct ? drawn_alphabet(rig) : alphabet;
        drawn_value(rig, i < drawn->fixed ? letters : "iIldd", is_struct, abi, &drawn->args[i]);
        drawn->types[i] = drawn->args[i].type;
    }
    drawn_write_text(rig, drawn);
    const ffi_status status =
        kind == JTS_DRAWN_VARIADIC
            ? ffi_prep_cif_var(&drawn->cif, abi, drawn->fixed, drawn->count, drawn->result.type,
                               drawn->types)
            : ffi_prep_cif(&drawn->cif, abi, drawn->count, drawn->result.type, drawn->types);
    if (status != FFI_OK)
        jts_rig_fail(rig, JTS_BLAME_NONE, "libffi refuses the signature %s", drawn->text);
}

static bool drawn_value_is_lost(const jts_drawn_value *value, jts_drawn_loss *loss)
{
    for (unsigned i = 0; value->letters[i]; i++) {
        loss->field = i;
        loss->sent = loss->received = 0;
        memcpy(&loss->sent, value->sent.bytes + value->offsets[i], value->fields[i]->size);
        memcpy(&loss->received, value->received.bytes + value->offsets[i], value->fields[i]->size);
        if (loss->sent != loss->received)
            return true;
    }
    return false;
}

bool jts_drawn_find_loss(const jts_drawn *drawn, jts_drawn_loss *loss)
{
    for (unsigned i = 0; i < drawn->count; i++) {
        loss->argument = i + 1;
        if (drawn_value_is_lost(&drawn->args[i], loss))
            return true;
    }
    loss->argument = 0;
    return drawn_value_is_lost(&drawn->result, loss);
}
