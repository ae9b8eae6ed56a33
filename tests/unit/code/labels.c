#include "support.h"

#include <stdlib.h>
#include <string.h>

static void labels_split_into_their_parts(void **state)
{
    static const struct {
        const char *text;
        jts_code_kind kind;
        jts_tier tier;
        const char *parts; /* name|file|line|column */
    } cases[] = {
        {"LazyCompile:*foo a.js:3", JTS_CODE_FUNCTION, JTS_TIER_OPTIMIZED, "foo|a.js|3|0"},
        {"JS: ~foo node:fs:12:7", JTS_CODE_FUNCTION, JTS_TIER_INTERPRETED, "foo|node:fs|12|7"},
        {"JS:^get x /my dir/a.js:1:2", JTS_CODE_FUNCTION, JTS_TIER_BASELINE,
         "get x|/my dir/a.js|1|2"},
        {"JS:o+'get /my dir/a.js:4", JTS_CODE_FUNCTION, JTS_TIER_MIDDLE, "get|/my dir/a.js|4|0"},
        {"JS:set a.js:4", JTS_CODE_FUNCTION, JTS_TIER_NONE, "set|a.js|4|0"},
        {"Script:~ http://h:80/a.js:1:1", JTS_CODE_FUNCTION, JTS_TIER_INTERPRETED,
         "|http://h:80/a.js|1|1"},
        {"LazyCompile: a.js:9", JTS_CODE_FUNCTION, JTS_TIER_NONE, "|a.js|9|0"},
        {"Eval:*f :5", JTS_CODE_FUNCTION, JTS_TIER_OPTIMIZED, "f||5|0"},
        {"JS:*foo", JTS_CODE_FUNCTION, JTS_TIER_OPTIMIZED, "foo||0|0"},
        {"JS:f a.js:4294967296", JTS_CODE_FUNCTION, JTS_TIER_NONE, "f a.js:4294967296||0|0"},
        {"LazyCompile:", JTS_CODE_FUNCTION, JTS_TIER_NONE, "||0|0"},
        {"RegExp:*a b:1", JTS_CODE_REGEXP, JTS_TIER_NONE, "*a b:1||0|0"},
        {"Stub:CEntry", JTS_CODE_STUB, JTS_TIER_NONE, "CEntry||0|0"},
        {"Builtin: Abort", JTS_CODE_BUILTIN, JTS_TIER_NONE, "Abort||0|0"},
        {"Callback:get size", JTS_CODE_GETTER, JTS_TIER_NONE, "size||0|0"},
        {"Callback:set size", JTS_CODE_SETTER, JTS_TIER_NONE, "size||0|0"},
        {"Callback:print", JTS_CODE_CALLBACK, JTS_TIER_NONE, "print||0|0"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        jts_label label;
        require(jts_label_parse(cases[i].text, strlen(cases[i].text), &label));
        assert_string_equal(test_format("%.*s|%.*s|%u|%u", (int)label.name_size, label.name,
                                        (int)label.file_size, label.file ? label.file : "",
                                        label.line, label.column),
                            cases[i].parts);
        require(label.kind == cases[i].kind && label.tier == cases[i].tier);
    }
}

static void text_with_no_tag_is_all_name(void **state)
{
    jts_label label;
    require(!jts_label_parse("std::swap a.cc:3", 16, &label));
    require(label.name_size == 16 && !label.file && label.kind == JTS_CODE_FUNCTION);
    require(!jts_label_parse(NULL, 5, &label) && label.name_size == 0);
}

static void parts_of_any_bytes_lie_within_them(void **state)
{
    static const char *const pieces[] = {"JS:", "Callback:", " ",  ":", "1", "99999999999", "*",
                                         "'",   "get ",      "\n", "",  "/", "\xff",        "a"};
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        char whole[128] = "JS:";
        size_t size = round % 2 ? 3 : 0;
        for (uint64_t left = test_random(&seed) % 9; left; left--) {
            const char *piece = pieces[test_random(&seed) % (sizeof pieces / sizeof *pieces)];
            size += (size_t)(stpcpy(whole + size, piece) - (whole + size)) + !*piece;
        }
        char *text = malloc(size + !size); /* so that a sanitizer sees a read past the end */
        require(text);
        jts_label label;
        jts_label_parse(memcpy(text, whole, size), size, &label);
        require(label.name >= text && label.name + label.name_size <= text + size);
        require(!label.file || (label.file >= label.name + label.name_size &&
                                label.file + label.file_size < text + size));
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(labels_split_into_their_parts),
                                       cmocka_unit_test(text_with_no_tag_is_all_name),
                                       cmocka_unit_test(parts_of_any_bytes_lie_within_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
