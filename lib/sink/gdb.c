/* Keeps GDB's list true after every call, and short: GDB's time grows with the square of the
 * number of objects. Each call's code gets a small object, and small ones are merged when there are
 * many. Code that goes is erased from its object, which is built afresh once it is half empty. */
#include "base/map.h"
#include "sink/gdb_image.h"
#include "sink/gdb_list.h"
#include "sink/sink.h"

#include <errno.h>
#include <stdlib.h>

enum {
    GDB_MOST_FUNCTIONS = 1024, /* in an object */
    GDB_SMALL_BELOW = 512,
    GDB_MOST_SMALL = 64,
    GDB_FULL_BYTES = 1 << 26
};

typedef struct jts_gdb_object {
    jts_gdb_entry entry;
    LIST_ENTRY(jts_gdb_object) link;
    jts_gdb_functions functions;
    size_t count; /* when it was built */
    size_t erased;
    bool withdrawn;
    uint8_t image[];
} gdb_object;

typedef LIST_HEAD(gdb_objects, jts_gdb_object) gdb_objects;

typedef struct gdb_sink {
    jts_sink_state state;
    jts_map functions; /* by id */
    gdb_objects small;
    gdb_objects large;
    /* Both are empty between calls, unless memory is out. */
    gdb_objects withdrawn;
    jts_gdb_functions waiting;
    jts_writer scratch;
} gdb_sink;

static jts_status gdb_open(void *user)
{
    (void)user;
    jts_gdb_list_join();
    return JTS_OK;
}

static void gdb_move_function(jts_gdb_function *function, jts_gdb_functions *to, gdb_object *object)
{
    LIST_REMOVE(function, link);
    LIST_INSERT_HEAD(to, function, link);
    function->object = object;
}

static void gdb_move_functions(jts_gdb_functions *from, jts_gdb_functions *to, gdb_object *object)
{
    while (!LIST_EMPTY(from))
        gdb_move_function(LIST_FIRST(from), to, object);
}

static void gdb_show(gdb_sink *sink, gdb_object *object)
{
    gdb_objects *list = object->count < GDB_SMALL_BELOW ? &sink->small : &sink->large;
    LIST_INSERT_HEAD(list, object, link);
    object->withdrawn = false;
    jts_gdb_list_link(&object->entry);
}

static void gdb_withdraw(gdb_sink *sink, gdb_object *object)
{
    if (object->withdrawn)
        return;
    jts_gdb_list_unlink(&object->entry);
    LIST_REMOVE(object, link);
    LIST_INSERT_HEAD(&sink->withdrawn, object, link);
    object->withdrawn = true;
}

/* Empties the list, and its objects' functions wait for new ones. */
static void gdb_dissolve_all(gdb_sink *sink, gdb_objects *list)
{
    for (gdb_object *object = LIST_FIRST(list), *next; object; object = next) {
        next = LIST_NEXT(object, link);
        if (!object->withdrawn)
            jts_gdb_list_unlink(&object->entry);
        gdb_move_functions(&object->functions, &sink->waiting, NULL);
        free(object);
    }
    LIST_INIT(list);
}

static bool gdb_build_object(gdb_sink *sink)
{
    jts_gdb_functions chosen = {0};
    size_t count = 0;
    for (size_t bytes = 0;
         count < GDB_MOST_FUNCTIONS && bytes < GDB_FULL_BYTES && !LIST_EMPTY(&sink->waiting);
         count++) {
        for (size_t part = 0; part < JTS_GDB_PARTS; part++)
            bytes += LIST_FIRST(&sink->waiting)->part_sizes[part];
        gdb_move_function(LIST_FIRST(&sink->waiting), &chosen, NULL);
    }
    jts_writer *image = &sink->scratch;
    image->size = 0;
    jts_gdb_image_write(image, sink->state.isa, &chosen);
    gdb_object *object = image->status == JTS_OK ? malloc(sizeof *object + image->size) : NULL;
    if (!object) {
        jts_writer_free(image);
        gdb_move_functions(&chosen, &sink->waiting, NULL);
        return false;
    }
    *object = (gdb_object){.entry = {.bytes = object->image, .size = image->size}, .count = count};
    memcpy(object->image, image->bytes, image->size);
    gdb_move_functions(&chosen, &object->functions, object);
    gdb_show(sink, object);
    return true;
}

static void gdb_publish(gdb_sink *sink)
{
    for (gdb_object *object = LIST_FIRST(&sink->withdrawn), *next; object; object = next) {
        next = LIST_NEXT(object, link);
        if (object->erased * 2 < object->count) {
            LIST_REMOVE(object, link);
            gdb_show(sink, object);
        }
    }
    const bool dissolving = !LIST_EMPTY(&sink->withdrawn);
    gdb_dissolve_all(sink, &sink->withdrawn);
    if (LIST_EMPTY(&sink->waiting)) {
        if (dissolving)
            jts_gdb_list_lift_breakpoints();
        return;
    }

    size_t small = 0;
    for (gdb_object *object = LIST_FIRST(&sink->small); object; object = LIST_NEXT(object, link))
        small++;
    if (small >= GDB_MOST_SMALL)
        gdb_dissolve_all(sink, &sink->small);
    while (!LIST_EMPTY(&sink->waiting)) {
        if (!gdb_build_object(sink)) {
            jts_sink_lose(&sink->state, 1, ENOMEM);
            return;
        }
    }
}

static void gdb_forget(gdb_sink *sink, uint64_t id)
{
    jts_gdb_function *function = jts_pointer(jts_map_remove(&sink->functions, id));
    if (!function)
        return;
    if (function->object) {
        gdb_withdraw(sink, function->object);
        jts_gdb_image_erase(function->object->image, sink->state.isa, function);
        function->object->erased++;
    }
    LIST_REMOVE(function, link);
    free(function);
}

static void gdb_learn(gdb_sink *sink, const jts_code_event *event)
{
    /* GDB knows a C function already, and its breakpoint would corrupt bytecode. */
    if (event->code->kind == JTS_CODE_CALLBACK || event->code->tier == JTS_TIER_INTERPRETED)
        return;
    jts_gdb_function *function =
        jts_gdb_function_create(sink->state.runtime, sink->state.isa, event->code, &sink->scratch);
    if (function && jts_map_put(&sink->functions, event->id, jts_address(function))) {
        LIST_INSERT_HEAD(&sink->waiting, function, link);
    } else {
        free(function);
        jts_sink_lose(&sink->state, 1, ENOMEM);
    }
}

static void gdb_hear(const jts_code_event *event, void *user)
{
    if (event->type == JTS_EVENT_REMOVED || event->type == JTS_EVENT_MOVED)
        gdb_forget(user, event->id);
    if (event->type == JTS_EVENT_ADDED || event->type == JTS_EVENT_MOVED)
        gdb_learn(user, event);
    if (!event->more)
        gdb_publish(user);
}

void jts_gdb_sink_hide(void *sink, uint64_t id)
{
    gdb_forget(sink, id);
    gdb_publish(sink);
}

void jts_gdb_sink_reveal(void *sink, uint64_t id, const jts_code *code)
{
    if (!jts_map_get(&((gdb_sink *)sink)->functions, id))
        gdb_hear(&(jts_code_event){.type = JTS_EVENT_ADDED, .id = id, .code = code}, sink);
}

static void gdb_close(void *user)
{
    gdb_sink *sink = user;
    gdb_dissolve_all(sink, &sink->small);
    gdb_dissolve_all(sink, &sink->large);
    gdb_dissolve_all(sink, &sink->withdrawn);
    for (size_t i = 0; i < sink->functions.capacity; i++)
        free(jts_pointer(sink->functions.slots[i].value));
    jts_map_free(&sink->functions);
    jts_writer_free(&sink->scratch);
    jts_gdb_list_lift_breakpoints();
    jts_gdb_list_quit();
}

const jts_sink_type jts_gdb_sink = {.word = "gdb",
                                    .size = sizeof(gdb_sink),
                                    .open = gdb_open,
                                    .hear = gdb_hear,
                                    .close = gdb_close};
