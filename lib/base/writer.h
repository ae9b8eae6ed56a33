/* Appends bytes and keeps the first error, so that a caller checks once, at the end. Machine code,
 * binary records and text all go through it. */
#ifndef JTS_BASE_WRITER_H
#define JTS_BASE_WRITER_H

#include "base/util.h"

/* A zeroed writer grows on the heap. */
typedef struct jts_writer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool fixed;
    jts_status status;
} jts_writer;

/* Over the caller's buffer. All but jts_put_format are then signal-safe. */
static inline jts_writer jts_writer_over(void *buffer, size_t capacity)
{
    return (jts_writer){.bytes = buffer, .capacity = capacity, .fixed = true};
}

void jts_writer_free(jts_writer *out);

/* Sets the error message if anything did not fit. */
jts_status jts_writer_finish(const jts_writer *out);

bool jts_writer_grow(jts_writer *out, size_t more);

/* Appends `size` bytes for the caller to fill; NULL if they do not fit. */
static inline uint8_t *jts_put_space(jts_writer *out, size_t size)
{
    if (JTS_UNLIKELY(size >= out->capacity - out->size) && !jts_writer_grow(out, size))
        return NULL;
    out->size += size;
    return out->bytes + out->size - size;
}

static inline void jts_put(jts_writer *out, const void *bytes, size_t size)
{
    uint8_t *space = jts_put_space(out, size);
    if (space && size)
        memcpy(space, bytes, size);
}

/* The low `size` bytes of `value`, little-endian. */
static inline void jts_put_int(jts_writer *out, uint64_t value, size_t size)
{
    jts_put(out, &value, size);
}

static inline void jts_put_uleb(jts_writer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        jts_put_int(out, value | 0x80, 1);
    jts_put_int(out, value, 1);
}

static inline void jts_put_text(jts_writer *out, const char *text)
{
    jts_put(out, text, strlen(text));
}

/* With its terminator. */
static inline void jts_put_string(jts_writer *out, const char *text)
{
    jts_put(out, text, strlen(text) + 1);
}

/* Overwrites bytes already written, such as a length field. */
void jts_patch_int(jts_writer *out, size_t offset, uint64_t value, size_t size);
void jts_put_padding(jts_writer *out, size_t alignment, uint8_t fill);
void jts_put_sleb(jts_writer *out, int64_t value);
void jts_put_decimal(jts_writer *out, uint64_t value);
void jts_put_hex(jts_writer *out, uint64_t value); /* with no prefix */
void jts_put_format(jts_writer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
