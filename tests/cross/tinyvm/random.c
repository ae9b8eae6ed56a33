/* Random programs give one result, whatever the tier, the hooks and the collector do. */
#include "fixture.h"

enum { PROGRAMS = 6, FUNCTIONS = 6, MAX_DISTURBANCES = 6 };

typedef struct generator {
    FILE *text;
    uint64_t seed;
    unsigned function; /* f<N> takes N % 4 + 1 arguments, and calls only those before it */
    unsigned variables;
} generator;

static unsigned pick(generator *g, unsigned count)
{
    return (unsigned)(test_random(&g->seed) % count);
}

static void write_expression(generator *g, unsigned depth);

static void write_call(generator *g, unsigned callee, unsigned depth)
{
    bool through_c = callee % 4 == 0 && pick(g, 2);
    fprintf(g->text, through_c ? "apply(f%u, " : "f%u(", callee);
    for (unsigned i = 0; i <= callee % 4; i++) {
        fputs(i ? ", " : "", g->text);
        write_expression(g, depth);
    }
    fputc(')', g->text);
}

static void write_expression(generator *g, unsigned depth)
{
    static const char *const operators[] = {"+", "+", "-", "-", "*", "*", "&", "<", ">=", "!="};
    unsigned choice = pick(g, depth ? 12 : 4);
    if (choice == 0) {
        unsigned bits = 1 + pick(g, 31);
        fprintf(g->text, "%u", pick(g, 1u << bits));
    } else if (choice < 4) {
        fprintf(g->text, "v%u", pick(g, g->variables));
    } else if (choice == 4 && g->function > 0) {
        write_call(g, pick(g, g->function), depth - 1);
    } else {
        fputs(choice == 5 ? "probe(" : "(", g->text);
        write_expression(g, depth - 1);
        fprintf(g->text, " %s ", operators[pick(g, COUNT(operators))]);
        write_expression(g, depth - 1);
        fputs(choice == 6 ? " % 1000)" : ")", g->text);
    }
}

static void write_statement(generator *g, unsigned depth)
{
    unsigned choice = pick(g, depth ? 4 : 1);
    if (choice < 2) {
        unsigned assigned = pick(g, g->variables);
        fprintf(g->text, "v%u = v%u * 3 + ", assigned, assigned);
        write_expression(g, 2);
        fputs(";\n", g->text);
    } else if (choice == 2) {
        fputs("if 1 & ", g->text);
        write_expression(g, 1);
        fputs(" {\n", g->text);
        write_statement(g, depth - 1);
        fputs("} else {\n", g->text);
        write_statement(g, depth - 1);
        fputs("}\n", g->text);
    } else {
        fprintf(g->text, "let i%u = 2; while i%u { i%u = i%u - 1;\n", depth, depth, depth, depth);
        write_statement(g, depth - 1);
        fputs("}\n", g->text);
    }
}

static void write_function(generator *g)
{
    fprintf(g->text, "fn f%u(v0", g->function);
    for (g->variables = 1; g->variables <= g->function % 4; g->variables++)
        fprintf(g->text, ", v%u", g->variables);
    fputs(") {\n", g->text);
    for (unsigned locals = pick(g, 7); locals > 0; locals--, g->variables++) {
        fprintf(g->text, "let v%u = ", g->variables);
        write_expression(g, 1);
        fputs(";\n", g->text);
    }
    for (unsigned i = 0; i < 3; i++)
        write_statement(g, 2);
    fputs("return ", g->text);
    if (g->function > 0)
        write_call(g, g->function - 1, 0);
    else
        fputs("probe(v0)", g->text);
    for (unsigned i = 0; i < g->variables; i++)
        fprintf(g->text, " + v%u * %u", i, 2 * i + 1);
    fputs(";\n}\n", g->text);
}

/* The caller frees it. */
static char *random_program(uint64_t seed)
{
    char *source;
    size_t size;
    generator g = {.text = open_memstream(&source, &size), .seed = seed};
    require(g.text);
    for (; g.function < FUNCTIONS; g.function++)
        write_function(&g);
    fprintf(g.text, "fn main() { let v0 = %u; return ", pick(&g, 1000));
    g.variables = 1;
    write_call(&g, FUNCTIONS - 1, 0);
    fputs("; }\n", g.text);
    fclose(g.text);
    return source;
}

typedef struct run {
    int32_t result;
    uint32_t digest; /* of the values that probe() saw, in order */
    unsigned probes;
    unsigned disturb_every; /* 0 is never */
    unsigned disturbances;
    uint64_t seed;
} run;

static run current;

/* A disturbance recompiles one function in either tier, and then moves all code. */
static int32_t probe(tinyvm *vm, int32_t value, int32_t unused)
{
    current.digest = current.digest * 31 + (uint32_t)value;
    current.probes++;
    if (current.disturb_every && current.probes % current.disturb_every == 0) {
        uint64_t choice = test_random(&current.seed);
        current.disturbances++;
        tinyvm_compile(vm, test_format("f%u", (unsigned)(choice / 2 % FUNCTIONS)),
                       both_tiers[choice % 2]);
        tinyvm_collect(vm);
    }
    return value;
}

static run run_program(const char *source, jts_tier tier, hook_mode mode, run plan,
                       hook_counts *counts)
{
    current = plan;
    jts_runtime *runtime = counting_runtime(mode, counts);
    tinyvm *vm = load_program(runtime, tier, probe, source);
    current.result = run_function(vm, "main");
    finish(vm, runtime);
    return current;
}

static void check_program(uint64_t seed)
{
    char *source = random_program(seed);
    hook_counts reference_counts, counts;
    run reference =
        run_program(source, JTS_TIER_BASELINE, HOOKS_ENTRY, (run){0}, &reference_counts);
    require(reference_counts.entries > FUNCTIONS);

    for (unsigned variant = 0; variant < 4 * HOOK_MODES; variant++) {
        bool disturbed = variant & 2;
        hook_mode mode = variant / 4;
        run plan = {.seed = seed + variant};
        if (disturbed)
            plan.disturb_every = (reference.probes + MAX_DISTURBANCES - 1) / MAX_DISTURBANCES;
        run got = run_program(source, both_tiers[variant & 1], mode, plan, &counts);
        if (got.result != reference.result || got.digest != reference.digest)
            fail_with("variant %u gives %d, not %d, for:\n%s", variant, got.result,
                      reference.result, source);
        assert_int_equal(got.disturbances > 0, disturbed);
        assert_hooked_calls(mode, &counts, reference_counts.entries);
    }
    free(source);
}

static void random_programs_agree_across_tiers_hooks_and_collections(void **state)
{
    for (uint64_t seed = 1; seed <= PROGRAMS; seed++)
        check_program(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_agree_across_tiers_hooks_and_collections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
