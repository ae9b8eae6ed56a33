/* The language, in both tiers: its results against C's, its errors, and its collector. */
#include "fixture.h"

static void assert_main_gives(const char *source, int32_t expected)
{
    for (size_t t = 0; t < COUNT(both_tiers); t++) {
        jts_runtime *runtime = test_runtime(NULL);
        tinyvm *vm = load_program(runtime, both_tiers[t], NULL, source);
        assert_int_equal(run_function(vm, "main"), expected);
        finish(vm, runtime);
    }
}

static void assert_error(const char *source, const char *expected)
{
    for (size_t t = 0; t < COUNT(both_tiers); t++) {
        jts_runtime *runtime = test_runtime(NULL);
        tinyvm *vm = tinyvm_create(runtime, both_tiers[t]);
        assert_vm(vm, vm);
        bool loaded = tinyvm_load(vm, "bad", source);
        assert_false(loaded && tinyvm_call(vm, "main", NULL, 0, &(int32_t){0}));
        assert_string_equal(tinyvm_error(vm), expected);
        finish(vm, runtime);
        if (!loaded)
            break;
    }
}

/* `before`, then `count` copies of a format that may hold the copy's number, then `after`. */
static const char *repeat(const char *before, const char *format, int count, const char *after)
{
    static char text[1 << 16];
    char *end = stpcpy(text, before);
    for (int i = 0; i < count; i++)
        end += sprintf(end, format, i, i);
    stpcpy(end, after);
    return text;
}

static void operators_agree_with_c(void **state)
{
    static const char *const tokens[] = {
        "+", "-", "*", "&", "<", "<=", ">", ">=", "==", "!=", "/", "%"};
    static const int32_t values[] = {INT32_MIN, -70000, -1, 1, 7, 65536, INT32_MAX};
    const char *source = "";
    for (size_t i = 0; i < COUNT(tokens); i++)
        source = test_format("%sfn f%zu(a, b) { return a %s b; }\n", source, i, tokens[i]);

    for (size_t t = 0; t < COUNT(both_tiers); t++) {
        jts_runtime *runtime = test_runtime(NULL);
        tinyvm *vm = load_program(runtime, both_tiers[t], NULL, source);
        for (size_t pair = 0; pair < COUNT(values) * COUNT(values); pair++) {
            int32_t args[] = {values[pair / COUNT(values)], values[pair % COUNT(values)]}, result;
            int64_t a = args[0], b = args[1];
            int64_t expected[] = {a + b,   a - b,  a * b,  a & b,  (a < b), a <= b,
                                  (a > b), a >= b, a == b, a != b, a / b,   a % b};
            for (size_t i = 0; i < COUNT(tokens); i++) {
                assert_vm(vm, tinyvm_call(vm, test_format("f%zu", i), args, 2, &result));
                assert_int_equal(result, (int32_t)expected[i]);
            }
        }
        finish(vm, runtime);
    }
}

static void statements_and_calls_work(void **state)
{
    assert_main_gives("fn main() { return 2 + 3 * -4 - (5 - 6) - 100 / 10 / 5; }", -11);
    assert_main_gives("fn main() { return 6 & 3 == 2; }", 1);
    assert_main_gives("fn main() {}", 0);
    assert_main_gives("fn main() { let x = 1; if x { let x = x + 5; x = 9; } return x; }", 1);
    assert_main_gives("fn main() { return digits(1, digits(0, 0, 0, 2), 3, 4); }"
                      "fn digits(a, b, c, d) { return ((a * 10 + b) * 10 + c) * 10 + d; }",
                      1234);
    assert_main_gives(
        "fn sign(x) { if x < 0 { return 1; } else if x { return 2; } else { return 3; } }"
        "fn main() { return sign(-5) * 100 + sign(5) * 10 + sign(0); }",
        123);
    assert_main_gives("fn twice(x) { return x + x; } fn main() { return apply(twice, 21); }", 42);
    assert_main_gives("\xef\xbb\xbf# a comment\r\nfn main() {\r\n\r\n  return 7; # end\r\n}", 7);
    assert_main_gives("# a comment\rfn main() {\r  return 7; # end\r}", 7);
}

static void the_largest_functions_work(void **state)
{
    assert_main_gives(repeat("fn id(x) { return x; } fn main() { ", "let v%d = id(%d);", 118,
                             "return v0 + v3 + v50 + v117; }"),
                      170);
    assert_main_gives(repeat("fn last(a, b, c, d) { return d; }"
                             "fn main() { let x = 2000000000; while x { x = 0; if x {",
                             "last(x,x,x,x);", 4000, "} } return last(1, 2, 3, 5); }"),
                      5);
}

static void bad_programs_are_told_where(void **state)
{
    static const char *const cases[][2] = {
        {"", "bad has no function 'main'"},
        {"fn main(x) {}", "bad:1: 'main' takes 1 argument, not 0"},
        {"fn main() {\n  return 1\n}", "bad:2: expected ';' before '}'"},
        {"fn main() {\n  return 1 +;\n}", "bad:2: expected an expression before ';'"},
        {"fn main() {\n  print(1);\n", "bad:2: expected '}' before the end of the file"},
        {"\nlet x = 1;", "bad:2: expected 'fn' before 'let'"},
        {"fn main() {\n  x = 1;\n}", "bad:2: 'x' is not a variable; declare it with let"},
        {"fn main() {\n\n  return y;\n}", "bad:3: 'y' is not defined"},
        {"fn main() {\n  f(1);\n}\nfn f() {}", "bad:2: 'f' takes 0 arguments, not 1"},
        {"fn f() {}\nfn f() {}", "bad:2: 'f' is already defined"},
        {"fn print(x) {}", "bad:1: 'print' is already defined"},
        {"fn f(a, a) {}", "bad:1: two parameters are named 'a'"},
        {"fn f(a, b, c, d, e) {}", "bad:1: a function has at most 4 parameters"},
        {"fn f() { f(1, 2, 3, 4, 5); }", "bad:1: a call has at most 4 arguments"},
        {"fn f() { let if = 1; }", "bad:1: expected a name before 'if'"},
        {"fn f() { f(2147483648); }", "bad:1: '2147483648' is not a number from 0 to 2147483647"},
        {"fn f() {\n\xc3\xa9(); }", "bad:2: unexpected byte 0xc3"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_error(cases[i][0], cases[i][1]);
}

static void limits_are_refused(void **state)
{
    assert_error(repeat("fn f() { return ", "(", 30000, ""), "bad:1: nested more than 200 deep");
    assert_error(repeat("fn f() {", "if 1 {", 3000, ""), "bad:1: nested more than 200 deep");
    assert_error(repeat("fn f() {", "f();", 5000, "}"), "bad:1: 'f' has more than 4096 operations");
    assert_error(repeat("fn f() {", "let v%d = 1;", 121, "}"),
                 "bad:1: more than 120 variables and temporaries");
    assert_error(repeat("", "fn f%d() {}", 1024, ""), "bad:1: more than 1024 functions");
    assert_error(repeat("fn ", "x", 64, "() {}"),
                 "bad:1: a name or number has more than 63 characters");
}

static void run_time_errors_stop_the_program_and_name_the_line(void **state)
{
    assert_error("fn f(x) {\n  return 1 / x;\n}\nfn main() { apply(f, 0); while 1 {} }",
                 "bad:2: division by zero");
    assert_error("fn main() {\n\n  optimize(print);\n}",
                 "bad:3: the argument is not a function of this program");
    assert_error("fn main() {\n  apply(main, 1);\n}", "bad:2: 'main' takes 0 arguments, not 1");
    assert_error(repeat("\nfn main() { main(); ", "let v%d = 0;", 100, "}"),
                 "bad:2: stack overflow in 'main'");
}

static void a_vm_keeps_its_first_error(void **state)
{
    jts_runtime *runtime = test_runtime(NULL);
    tinyvm *vm = load_program(runtime, JTS_TIER_NONE, NULL,
                              "fn bad() { return 1 % 0; } fn good() { return 7 % 4; }");
    assert_false(tinyvm_call(vm, "bad", NULL, 0, &(int32_t){0}));
    assert_false(tinyvm_call(vm, "good", NULL, 0, &(int32_t){0}));
    assert_string_equal(tinyvm_error(vm), "test.tiny:1: division by zero");
    finish(vm, runtime);
}

typedef struct event_counts {
    unsigned optimized, moved, removed;
} event_counts;

static void count_event(const jts_code_event *event, void *user)
{
    event_counts *counts = user;
    counts->optimized += event->type == JTS_EVENT_ADDED && event->code->tier == JTS_TIER_OPTIMIZED;
    counts->moved += event->type == JTS_EVENT_MOVED;
    counts->removed += event->type == JTS_EVENT_REMOVED;
}

static void hot_code_is_optimised_and_old_code_lives_while_it_has_frames(void **state)
{
    jts_runtime *runtime = test_runtime(NULL);
    event_counts counts = {0};
    assert_ok(jts_listener_add(runtime, count_event, &counts, false));
    tinyvm *vm = load_program(runtime, JTS_TIER_NONE, NULL,
                              "fn sum(n) { if n == 0 { return collect(); } return n + sum(n - 1); }"
                              "fn main() { return sum(1500); }");
    assert_int_equal(run_function(vm, "main"), 1500 * 1501 / 2);
    assert_int_equal(counts.optimized, 1);
    assert_int_equal(counts.moved, 3);
    assert_int_equal(counts.removed, 0);

    assert_vm(vm, tinyvm_collect(vm));
    assert_int_equal(counts.moved, 5);
    assert_int_equal(counts.removed, 1);
    finish(vm, runtime);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_agree_with_c),
        cmocka_unit_test(statements_and_calls_work),
        cmocka_unit_test(the_largest_functions_work),
        cmocka_unit_test(bad_programs_are_told_where),
        cmocka_unit_test(limits_are_refused),
        cmocka_unit_test(run_time_errors_stop_the_program_and_name_the_line),
        cmocka_unit_test(a_vm_keeps_its_first_error),
        cmocka_unit_test(hot_code_is_optimised_and_old_code_lives_while_it_has_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
