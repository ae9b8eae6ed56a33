/* The ELF object that tells GDB of some functions. */
#ifndef JTS_SINK_GDB_IMAGE_H
#define JTS_SINK_GDB_IMAGE_H

#include "base/writer.h"

#include <jitscope/code.h>

#include <sys/queue.h>

enum { JTS_GDB_EMPTY_IMAGE_BYTES = 1024 };

/* Each function has its own piece of these sections, and any but the name may be empty. */
typedef enum jts_gdb_part {
    JTS_GDB_NAME,
    JTS_GDB_LINES,
    JTS_GDB_UNIT,
    JTS_GDB_UNWIND,
    JTS_GDB_PARTS
} jts_gdb_part;

typedef struct jts_gdb_function {
    LIST_ENTRY(jts_gdb_function) link;
    struct jts_gdb_object *object; /* whose image holds it, if one does */
    jts_addr address;
    size_t size;
    bool thumb;
    uint32_t part_sizes[JTS_GDB_PARTS];
    /* Offsets into the image. */
    uint32_t parts_at[JTS_GDB_PARTS];
    uint32_t symbol_at;
    uint32_t section_at;
    uint8_t parts[];
} jts_gdb_function;

typedef LIST_HEAD(jts_gdb_functions, jts_gdb_function) jts_gdb_functions;

/* NULL if memory is out. The caller frees it. */
jts_gdb_function *jts_gdb_function_create(jts_runtime *runtime, const jts_isa_info *isa,
                                          const jts_code *code, jts_writer *scratch);

/* Writes to an empty writer, and notes in each function where it went. */
void jts_gdb_image_write(jts_writer *out, const jts_isa_info *isa,
                         const jts_gdb_functions *functions);

/* Leaves a valid image of the other functions. */
void jts_gdb_image_erase(uint8_t *image, const jts_isa_info *isa, const jts_gdb_function *function);

#endif
