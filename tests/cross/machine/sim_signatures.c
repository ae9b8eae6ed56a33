/* Random signatures between the host and guest code that clang made. The simulator's own placement
 * of arguments is so at only one end of each call. */
#include "support.h"

#include "base/util.h"
#include "base/writer.h"

#include <jitscope/sim.h>

#include <ffi.h>
#include <string.h>

enum { CALLS = 48, MAX_VALUES = 32, FUNCTION_BYTES = 2048 };

typedef struct scalar {
    char letter;
    const char *c_type, *member;
    ffi_type *type;
} scalar;

static const scalar scalars[] = {{'b', "signed char", "integer", &ffi_type_sint8},
                                 {'B', "unsigned char", "integer", &ffi_type_uint8},
                                 {'h', "short", "integer", &ffi_type_sint16},
                                 {'H', "unsigned short", "integer", &ffi_type_uint16},
                                 {'i', "int", "integer", &ffi_type_sint32},
                                 {'I', "unsigned", "integer", &ffi_type_uint32},
                                 {'l', "long long", "integer", &ffi_type_sint64},
                                 {'f', "float", "f32", &ffi_type_float},
                                 {'d', "double", "f64", &ffi_type_double}};

/* Index 0 is the result, and the arguments follow. */
typedef struct call {
    bool win64;
    unsigned count;
    const scalar *types[MAX_VALUES];
    jts_value values[MAX_VALUES];
    const char *signature;
} call;

static call calls[CALLS];
static jts_value *guest_values;
static jts_addr guest_code; /* each call's callee, and then its caller */

static jts_value random_value(const scalar *type, uint64_t *seed)
{
    const uint64_t bits = test_random(seed);
    const unsigned spare = 64 - 8 * (unsigned)type->type->size;
    jts_value value = {0};
    if (type->letter == 'f')
        value.f32 = (float)(int64_t)bits / 7;
    else if (type->letter == 'd')
        value.f64 = (double)(int64_t)bits / 7e30;
    else
        value.integer =
            strchr("BHI", type->letter) ? (int64_t)(bits >> spare) : (int64_t)bits >> spare;
    return value;
}

static const char *draw_letters(unsigned index, uint64_t *seed)
{
    /* On ARM, a gap in the registers stays empty once an argument of its bank is on the stack. */
    static const char *const rare[] = {"ffddddddddf", "iiiili"};
    /* All types, mostly integers, or mostly floats, to use up each bank. */
    static const char *const mixes[] = {"bBhHiIlfd", "biIllllfd", "ilffffddd"};
    if (index < JTS_COUNT(rare))
        return rare[index];
    char letters[MAX_VALUES] = {mixes[0][index % 9]};
    for (uint64_t i = test_random(seed) % 28; i; i--)
        letters[i] = mixes[index % 3][test_random(seed) % 9];
    return test_format("%s", letters);
}

static void draw_call(call *drawn, unsigned index, uint64_t *seed)
{
    const char *letters = draw_letters(index, seed);
    drawn->win64 = jts_machine_isa(test_machine()) == JTS_ISA_X64 && index % 2;
    drawn->count = (unsigned)strlen(letters);
    for (unsigned i = 0; i < drawn->count; i++) {
        const scalar *type = scalars;
        while (type->letter != letters[i])
            type++;
        drawn->types[i] = type;
        drawn->values[i] = random_value(type, seed);
    }
    drawn->signature = test_format("%s%c(%s)", drawn->win64 ? "W:" : "", letters[0], letters + 1);
}

static void put_functions(jts_writer *out, const call *drawn, unsigned index)
{
    const char *abi = drawn->win64 ? "__attribute__((ms_abi))" : "";
    const scalar *const *types = drawn->types;
    jts_put_format(out, "PLACED %s %s callee%u(%s", abi, types[0]->c_type, index,
                   drawn->count == 1 ? "void" : "");
    for (unsigned i = 1; i < drawn->count; i++)
        jts_put_format(out, "%s%s a%u", i > 1 ? ", " : "", types[i]->c_type, i);
    jts_put_text(out, ") {");
    for (unsigned i = 1; i < drawn->count; i++)
        jts_put_format(out, " V[%u].%s = a%u;", i, types[i]->member, i);
    jts_put_format(out, " return V[0].%s; }\n", types[0]->member);

    jts_put_format(out, "PLACED void caller%u(__typeof__(callee%u) *host) { V[0].%s = host(", index,
                   index, types[0]->member);
    for (unsigned i = 1; i < drawn->count; i++)
        jts_put_format(out, "%sV[%u].%s", i > 1 ? ", " : "", i, types[i]->member);
    jts_put_text(out, "); }\n");
}

static int compile_guest_code(void **state)
{
    (void)state;
    static const char *const targets[] = {[JTS_ISA_ARM] = "armv7a-linux-gnueabihf",
                                          [JTS_ISA_ARM64] = "aarch64-linux-gnu",
                                          [JTS_ISA_X86] = "i686-linux-gnu",
                                          [JTS_ISA_X64] = "x86_64-linux-gnu"};
    void *memory;
    assert_ok(jts_machine_alloc_data(test_machine(), MAX_VALUES * sizeof(jts_value), &memory));
    guest_values = memory;
    jts_writer source = {0};
    jts_put_format(&source,
                   "#define PLACED __attribute__((aligned(%d)))\n"
                   "#define V ((union { long long integer; float f32; double f64; } *)%p)\n",
                   FUNCTION_BYTES, memory);
    uint64_t seed = 3;
    for (unsigned i = 0; i < CALLS; i++) {
        draw_call(&calls[i], i, &seed);
        put_functions(&source, &calls[i], i);
    }
    test_write(test_path("guest.c"), source.bytes, source.size);
    jts_writer_free(&source);
    const test_result result =
        test_run("clang --target=%s -fno-pic -fno-stack-protector -c guest.c "
                 "&& llvm-objcopy -O binary -j .text guest.o guest.bin",
                 targets[jts_machine_isa(test_machine())]);
    if (result.status)
        fail_with("%s", result.err);
    size_t size;
    const char *bytes = test_read(test_path("guest.bin"), &size);
    assert_int_equal((size - 1) / FUNCTION_BYTES, 2 * CALLS - 1);
    guest_code = test_load(bytes, size);
    return 0;
}

static void require_value(const call *drawn, unsigned index, const jts_value *found, size_t size)
{
    if (memcmp(found, &drawn->values[index], size) != 0)
        fail_with("%s: value %u is %#llx, not %#llx", drawn->signature, index,
                  (long long)found->integer, (long long)drawn->values[index].integer);
}

static void compiled_code_gets_the_hosts_arguments(void **state)
{
    (void)state;
    for (const call *drawn = calls; drawn < calls + CALLS; drawn++) {
        memset(guest_values, 0, sizeof drawn->values);
        guest_values[0] = drawn->values[0];
        const jts_addr callee = guest_code + 2 * (size_t)(drawn - calls) * FUNCTION_BYTES;
        jts_value result;
        assert_ok(
            jts_sim_call(test_machine(), callee, drawn->signature, drawn->values + 1, &result));
        require_value(drawn, 0, &result, drawn->types[0]->letter == 'f' ? 4 : 8);
        for (unsigned i = 1; i < drawn->count; i++)
            require_value(drawn, i, &guest_values[i], sizeof(jts_value));
    }
}

static jts_value received[MAX_VALUES];

static void receive(ffi_cif *cif, void *result, void **args, void *drawn)
{
    for (unsigned i = 0; i < cif->nargs; i++)
        memcpy(&received[i + 1], args[i], cif->arg_types[i]->size);
    memcpy(result, ((const call *)drawn)->values, sizeof(jts_value));
}

static void the_host_gets_compiled_codes_arguments(void **state)
{
    (void)state;
    void *function;
    ffi_closure *closure = ffi_closure_alloc(sizeof *closure, &function);
    require(closure);
    for (call *drawn = calls; drawn < calls + CALLS; drawn++) {
        ffi_type *types[MAX_VALUES] = {0};
        for (unsigned i = 0; i < drawn->count; i++)
            types[i] = drawn->types[i]->type;
        ffi_cif cif;
        require(ffi_prep_cif(&cif, FFI_DEFAULT_ABI, drawn->count - 1, types[0], types + 1) ==
                FFI_OK);
        require(ffi_prep_closure_loc(closure, &cif, receive, drawn, function) == FFI_OK);
        jts_addr host;
        assert_ok(
            jts_machine_bind(test_machine(), (jts_host_function)function, drawn->signature, &host));

        memcpy(guest_values, drawn->values, sizeof drawn->values);
        guest_values[0].integer = 0;
        const jts_addr caller = guest_code + (2 * (size_t)(drawn - calls) + 1) * FUNCTION_BYTES;
        assert_ok(jts_machine_call(test_machine(), caller, &host, 1, NULL));
        require_value(drawn, 0, guest_values, sizeof(jts_value));
        for (unsigned i = 1; i < drawn->count; i++)
            require_value(drawn, i, &received[i], drawn->types[i]->type->size);
    }
    ffi_closure_free(closure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(compiled_code_gets_the_hosts_arguments),
                                       cmocka_unit_test(the_host_gets_compiled_codes_arguments)};
    return cmocka_run_group_tests(tests, compile_guest_code, NULL);
}
