/* Debian's luajit, with the example module loaded. */
#include "support.h"

#include <jitscope/report.h>

#include <string.h>

/* Each loop runs for a span of CPU time, so a busy machine gives it as many ticks. */
#define PRELUDE                                                                                    \
    "local function spin(f) local t = os.clock() repeat f() until os.clock() - t > 0.15 end\n"

static test_result run_script(const char *features, const char *script)
{
    test_write(test_path("script.lua"), script, strlen(script));
    return test_run("rm -f jitscope-*.log; JITSCOPE=%s LUA_CPATH='" LUAJIT_MODULE_DIR "/?.so' "
                    "luajit -ljitscope script.lua",
                    features);
}

/* The log stays in ticks.log. */
static jts_profile *profile_script(const char *script, const char *output)
{
    test_result ran = run_script("prof", script);
    assert_string_equal(ran.err, "");
    assert_string_equal(ran.out, output);
    assert_int_equal(ran.status, 0);
    assert_int_equal(test_run("mv jitscope-*.log ticks.log").status, 0);
    jts_profile *profile;
    assert_ok(jts_report_read(test_path("ticks.log"), NULL, &profile));
    return profile;
}

typedef struct trace_ticks {
    uint64_t self, total;
    uint64_t without_caller;
} trace_ticks;

/* Of the traces that start on lines `first` to `last` of the script. */
static trace_ticks ticks_of(const jts_profile *profile, uint32_t first, uint32_t last)
{
    const jts_profile_data *data = jts_profile_get_data(profile);
    trace_ticks ticks = {0};
    for (const jts_profile_node *node = data->nodes; node < data->nodes + data->node_count;
         node++) {
        const jts_symbol *symbol = &data->symbols[node->symbol];
        if (strncmp(symbol->name, "TRACE_", 6) != 0 || symbol->line < first || symbol->line > last)
            continue;
        assert_string_equal(symbol->file, "script.lua");
        ticks.self += node->weight.self;
        ticks.total += node->weight.total;
        const char *caller = data->symbols[data->nodes[node->parent].symbol].name;
        if (strcmp(caller, "lua_pcall") != 0)
            ticks.without_caller += node->weight.total;
    }
    return ticks;
}

static uint64_t all_ticks(const jts_profile *profile)
{
    uint64_t total = jts_profile_get_data(profile)->nodes[0].weight.total;
    require(total >= 20);
    return total;
}

static void a_profile_names_traces_by_file_and_line(void **state)
{
    jts_profile *profile =
        profile_script(PRELUDE "spin(function()\n"
                               "    local x = 0 for i = 1, 1e6 do x = (x + i) % 7 end\n"
                               "end)\n"
                               "print('done')\n",
                       "done\n");
    assert_true(ticks_of(profile, 3, 3).self > all_ticks(profile) * 3 / 4);
    jts_profile_release(profile);
}

/* The calls force spills, so the root trace and its side traces each move the stack pointer. */
static void samples_in_libm_keep_their_trace_and_its_c_callers(void **state)
{
    jts_profile *profile = profile_script(
        PRELUDE "spin(function() local s = 0 for i = 1, 1e5 do\n"
                "    if i % 3 == 0 then s = s + math.sin(i) * math.cos(s) + math.tan(i)\n"
                "    elseif i % 3 == 1 then s = s + math.cos(i) * math.sin(s) + math.tan(i)\n"
                "    else s = math.tan(s) + math.cos(i) * math.sin(i) end\n"
                "end return s end)\n",
        "");
    trace_ticks ticks = ticks_of(profile, 2, 6);
    assert_true(ticks.total > all_ticks(profile) * 3 / 4);
    assert_true(ticks.self < ticks.total);
    assert_int_equal(ticks.without_caller, 0);
    jts_profile_release(profile);
}

static void a_flush_removes_every_trace_and_later_ones_get_their_own_ticks(void **state)
{
    jts_profile *profile = profile_script(
        PRELUDE "spin(function() local x = 0 for i = 1, 1e6 do x = (x + i) % 7 end end)\n"
                "jit.flush()\n"
                "spin(function() local x = 0 for i = 1, 1e6 do x = (x + i) % 9 end end)\n"
                "jit.flush() os.exit(0)\n",
        "");
    assert_true(ticks_of(profile, 2, 2).self > all_ticks(profile) / 4);
    assert_true(ticks_of(profile, 4, 4).self > all_ticks(profile) / 4);
    assert_string_equal(test_run("grep -c '^code-creation.*TRACE_' ticks.log").out,
                        test_run("grep -c '^code-delete' ticks.log").out);
    jts_profile_release(profile);
}

static void a_name_lists_the_lines_that_the_trace_runs(void **state)
{
    jts_profile_release(profile_script("local function twice(x)\n"
                                       "    return x * 2\n"
                                       "end\n"
                                       "local x = 0\n"
                                       "for i = 1, 1000 do\n"
                                       "    if i < 0 then\n"
                                       "        x = 0\n"
                                       "    end\n"
                                       "    x = twice(x + i) % 7\n"
                                       "end\n",
                                       ""));
    assert_contains(test_read(test_path("ticks.log"), NULL), "TRACE_1[1-2 5-6 9] script.lua:5");
}

static void interpreted_code_has_a_name_and_its_c_callers(void **state)
{
    jts_profile *profile = profile_script(
        PRELUDE "jit.off() spin(function() local x = 0 for i = 1, 1e6 do x = x + i end end)\n", "");
    const jts_profile_data *data = jts_profile_get_data(profile);
    uint64_t ticks = 0;
    for (const jts_profile_node *node = data->nodes; node < data->nodes + data->node_count; node++)
        if (strcmp(data->symbols[node->symbol].name, "interpreter") == 0 &&
            strcmp(data->symbols[data->nodes[node->parent].symbol].name, "lua_pcall") == 0)
            ticks += node->weight.self;
    assert_true(ticks > all_ticks(profile) * 3 / 4);
    jts_profile_release(profile);
}

static void errors_thrown_on_a_trace_are_still_caught(void **state)
{
    test_result ran =
        run_script("prof,gdb", "local buffer = require 'string.buffer'\n"
                               "local good = buffer.encode(1)\n"
                               "local inputs = {}\n"
                               "for i = 1, 500 do inputs[i] = i < 500 and good or '' end\n"
                               "local sum = 0\n"
                               "print((pcall(function()\n"
                               "    for i = 1, 500 do sum = sum + buffer.decode(inputs[i]) end\n"
                               "end)), sum)\n");
    assert_string_equal(ran.err, "");
    assert_string_equal(ran.out, "false\t499\n");
}

static void an_unknown_feature_is_an_error(void **state)
{
    test_result ran = run_script("porf", "print(1)");
    assert_int_equal(ran.status, 1);
    assert_contains(ran.err, "porf");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_names_traces_by_file_and_line),
        cmocka_unit_test(samples_in_libm_keep_their_trace_and_its_c_callers),
        cmocka_unit_test(a_flush_removes_every_trace_and_later_ones_get_their_own_ticks),
        cmocka_unit_test(a_name_lists_the_lines_that_the_trace_runs),
        cmocka_unit_test(interpreted_code_has_a_name_and_its_c_callers),
        cmocka_unit_test(errors_thrown_on_a_trace_are_still_caught),
        cmocka_unit_test(an_unknown_feature_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
