/* Reads little-endian binary data within bounds. Past the end it gives zeros and sets `overrun`.
 * Signal-safe. */
#ifndef JTS_BASE_READER_H
#define JTS_BASE_READER_H

#include "base/util.h"

typedef struct jts_reader {
    const uint8_t *at;
    const uint8_t *end;
    bool overrun;
} jts_reader;

static inline jts_reader jts_reader_over(const void *bytes, size_t size)
{
    return (jts_reader){.at = bytes, .end = (const uint8_t *)bytes + size};
}

/* NULL if fewer than `size` bytes are left. */
static inline const uint8_t *jts_get(jts_reader *in, uint64_t size)
{
    if (JTS_UNLIKELY(size > (size_t)(in->end - in->at))) {
        in->at = in->end;
        in->overrun = true;
        return NULL;
    }
    in->at += size;
    return in->at - size;
}

static inline uint64_t jts_get_int(jts_reader *in, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = jts_get(in, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint64_t jts_get_leb(jts_reader *in, bool is_signed)
{
    uint64_t value = 0;
    uint64_t byte;
    unsigned shift = 0;
    do {
        byte = jts_get_int(in, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 64);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t jts_get_uleb(jts_reader *in)
{
    return jts_get_leb(in, false);
}

static inline int64_t jts_get_sleb(jts_reader *in)
{
    return (int64_t)jts_get_leb(in, true);
}

#endif
