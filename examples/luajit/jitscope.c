/* A module for unmodified LuaJIT 2.1 that reports its traces: luajit -ljitscope script.lua */
#include "frames.h"

#include <lauxlib.h>
#include <lua.h>

#include <stdio.h>
#include <string.h>

enum { MAX_TRACES = 1 << 16, MAX_LINES = 256, MAX_NAME = 64 };

/* The upvalues of on_trace and on_record, and the arguments that LuaJIT gives them. */
enum { REPORTER = 1, ADDRESSES, FUNCINFO, TRACEMC };
enum { ARG_EVENT = 1, ARG_TRACE, ARG_FUNCTION, ARG_PC, ARG_PARENT, ARG_EXIT };
enum { ARG_RECORDED_FUNCTION = 2 };

typedef struct reporter {
    jts_runtime *runtime;            /* NULL once Lua is closing */
    int32_t stack_bytes[MAX_TRACES]; /* that each trace takes for its spills */
    /* Of the trace that is being recorded. */
    char file[FILENAME_MAX];
    const char *source; /* interned, so the pointer stands for the file */
    uint32_t line;
    uint32_t lines[MAX_LINES]; /* that it runs in that file, ascending */
    size_t line_count;
    int32_t inherited_bytes;
} reporter;

/* A failure must not change what the script does, so it is only printed. */
static bool check(jts_status status)
{
    if (status != JTS_OK)
        fprintf(stderr, "jitscope: %s\n", jts_error_message());
    return status == JTS_OK;
}

/* The source name and line of two arguments: a function, and a bytecode position in it. */
static const char *locate(lua_State *L, int function, uint32_t *line)
{
    lua_pushvalue(L, lua_upvalueindex(FUNCINFO));
    lua_pushvalue(L, function);
    lua_pushvalue(L, function + 1);
    lua_call(L, 2, 1);
    lua_getfield(L, -1, "source");
    lua_getfield(L, -2, "currentline");
    *line = (uint32_t)lua_tointeger(L, -1);
    return lua_tostring(L, -2);
}

static void trace_started(lua_State *L, reporter *r)
{
    /* A stitched trace has a parent but no exit, and starts from the interpreter like a root. */
    bool is_side_trace = lua_isnumber(L, ARG_EXIT) && lua_tointeger(L, ARG_EXIT) >= 0;
    r->inherited_bytes = is_side_trace ? r->stack_bytes[lua_tointeger(L, ARG_PARENT)] : 0;

    r->source = locate(L, ARG_FUNCTION, &r->line);
    r->lines[0] = r->line;
    r->line_count = r->line > 0;
    bool is_named = r->source && (*r->source == '@' || *r->source == '=');
    snprintf(r->file, sizeof r->file, "%s", is_named ? r->source + 1 : "[string]");
}

static int on_record(lua_State *L)
{
    reporter *r = lua_touserdata(L, lua_upvalueindex(REPORTER));
    uint32_t line;
    if (locate(L, ARG_RECORDED_FUNCTION, &line) != r->source || line == 0 ||
        r->line_count == MAX_LINES)
        return 0;
    size_t at = 0;
    while (at < r->line_count && r->lines[at] < line)
        at++;
    if (at == r->line_count || r->lines[at] != line) {
        memmove(&r->lines[at + 1], &r->lines[at], (r->line_count++ - at) * sizeof line);
        r->lines[at] = line;
    }
    return 0;
}

/* As TRACE_3[6-8 15], or with "..." before the bracket if there are too many lines to list. */
static void name_trace(const reporter *r, unsigned trace, char name[MAX_NAME])
{
    enum { LONGEST_RUN = sizeof " 4294967295-4294967295...]" };
    char *end = name + sprintf(name, "TRACE_%u[", trace);
    size_t first = 0;
    for (size_t last = 0; last < r->line_count && end + LONGEST_RUN <= name + MAX_NAME; last++) {
        if (last + 1 < r->line_count && r->lines[last + 1] == r->lines[last] + 1)
            continue;
        end += sprintf(end, first ? " %u" : "%u", r->lines[first]);
        if (last > first)
            end += sprintf(end, "-%u", r->lines[last]);
        first = last + 1;
    }
    sprintf(end, "%s]", first < r->line_count || first == MAX_LINES ? "..." : "");
}

static void trace_stopped(lua_State *L, reporter *r)
{
    uint16_t trace = (uint16_t)lua_tointeger(L, ARG_TRACE);
    lua_pushvalue(L, lua_upvalueindex(TRACEMC));
    lua_pushvalue(L, ARG_TRACE);
    lua_call(L, 1, 2);
    size_t size;
    const uint8_t *bytes = (const uint8_t *)lua_tolstring(L, -2, &size);
    if (!bytes)
        return;

    char name[MAX_NAME];
    name_trace(r, trace, name);
    jts_code code = {
        .name = name,
        .address = (uintptr_t)lua_tointeger(L, -1),
        .size = size,
        .tier = JTS_TIER_OPTIMIZED,
        .file = r->file,
        .line = r->line,
        .lines = &(jts_line){.line = r->line},
        .line_count = r->line > 0,
    };
    trace_frame described;
    if (describe_trace(bytes, size, trace, r->inherited_bytes, &described)) {
        code.frame = &described.frame;
        r->stack_bytes[trace] = described.stack_bytes;
    }
    if (check(jts_code_added(r->runtime, &code))) {
        lua_pushboolean(L, true);
        lua_rawset(L, lua_upvalueindex(ADDRESSES));
    }
}

/* LuaJIT reuses the number of a collected trace, but frees machine code only all at once. */
static void traces_flushed(lua_State *L, reporter *r)
{
    for (lua_pushnil(L); lua_next(L, lua_upvalueindex(ADDRESSES)); lua_pop(L, 1))
        check(jts_code_removed(r->runtime, (uintptr_t)lua_tointeger(L, -2)));
    lua_newtable(L);
    lua_replace(L, lua_upvalueindex(ADDRESSES));
}

static int on_trace(lua_State *L)
{
    reporter *r = lua_touserdata(L, lua_upvalueindex(REPORTER));
    const char *event = lua_tostring(L, ARG_EVENT);
    if (!r->runtime)
        return 0;
    if (strcmp(event, "start") == 0)
        trace_started(L, r);
    else if (strcmp(event, "stop") == 0)
        trace_stopped(L, r);
    else if (strcmp(event, "flush") == 0)
        traces_flushed(L, r);
    return 0;
}

static int on_close(lua_State *L)
{
    reporter *r = lua_touserdata(L, 1);
    check(jts_runtime_destroy(r->runtime));
    r->runtime = NULL;
    return 0;
}

static void push_library_function(lua_State *L, const char *library, const char *name)
{
    lua_getglobal(L, "require");
    lua_pushstring(L, library);
    lua_call(L, 1, 1);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

static void attach(lua_State *L, int module, lua_CFunction listener, const char *event)
{
    push_library_function(L, "jit", "attach");
    lua_pushvalue(L, module);
    lua_newtable(L);
    push_library_function(L, "jit.util", "funcinfo");
    push_library_function(L, "jit.util", "tracemc");
    lua_pushcclosure(L, listener, TRACEMC);
    lua_pushstring(L, event);
    lua_call(L, 2, 0);
}

LUALIB_API int luaopen_jitscope(lua_State *L);

/* The module's value is the reporter, so it lives until Lua closes. */
int luaopen_jitscope(lua_State *L)
{
    reporter *r = memset(lua_newuserdata(L, sizeof *r), 0, sizeof *r);
    int module = lua_gettop(L);
    lua_newtable(L);
    lua_pushcfunction(L, on_close);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, module);
    if (jts_runtime_create(NULL, &r->runtime) != JTS_OK)
        return luaL_error(L, "jitscope: %s", jts_error_message());

    /* Traces from before now would have no names. */
    push_library_function(L, "jit", "flush");
    lua_call(L, 0, 0);

    attach(L, module, on_trace, "trace");
    attach(L, module, on_record, "record");
    /* The interpreter is what calls a C function. */
    check(add_interpreter(r->runtime, __builtin_return_address(0)));
    return 1;
}
