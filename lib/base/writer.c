#include "base/writer.h"

#include "base/array.h"
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void jts_writer_free(jts_writer *out)
{
    if (!out->fixed)
        free(out->bytes);
    *out = (jts_writer){0};
}

jts_status jts_writer_finish(const jts_writer *out)
{
    if (out->status == JTS_ERR_TOO_SMALL)
        return JTS_FAIL_SIGNAL_SAFE(JTS_ERR_TOO_SMALL, "the buffer is too small");
    return out->status == JTS_OK ? JTS_OK : JTS_FAIL_MEMORY();
}

bool jts_writer_grow(jts_writer *out, size_t more)
{
    if (out->status != JTS_OK)
        return false;
    const bool fits =
        out->fixed ? out->bytes && more <= out->capacity - out->size
                   : more < SIZE_MAX - out->size &&
                         jts_array_grow(&out->bytes, &out->capacity, out->size + more + 1, 1);
    if (!fits) {
        out->status = out->fixed ? JTS_ERR_TOO_SMALL : JTS_ERR_MEMORY;
        out->capacity = out->size; /* so that nothing shorter lands after the gap */
    }
    return fits;
}

void jts_patch_int(jts_writer *out, size_t offset, uint64_t value, size_t size)
{
    if (offset <= out->size && size <= out->size - offset)
        memcpy(out->bytes + offset, &value, size);
}

void jts_put_padding(jts_writer *out, size_t alignment, uint8_t fill)
{
    const size_t size = (size_t)jts_align_up(out->size, alignment) - out->size;
    uint8_t *space = jts_put_space(out, size);
    if (space)
        memset(space, fill, size);
}

void jts_put_sleb(jts_writer *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        jts_put_int(out, (uint64_t)value | 0x80, 1);
    jts_put_int(out, (uint64_t)value & 0x7f, 1);
}

void jts_put_decimal(jts_writer *out, uint64_t value)
{
    size_t count = 1;
    for (uint64_t power = 10; count < 20 && power <= value; power *= 10)
        count++;
    for (uint8_t *digits = jts_put_space(out, count); digits && count--; value /= 10)
        digits[count] = (uint8_t)('0' + value % 10);
}

void jts_put_hex(jts_writer *out, uint64_t value)
{
    size_t count = (size_t)(67 - __builtin_clzll(value | 1)) / 4;
    for (uint8_t *digits = jts_put_space(out, count); digits && count; value >>= 4)
        digits[--count] = (uint8_t) "0123456789abcdef"[value & 15];
}

void jts_put_format(jts_writer *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *space = size ? (char *)jts_put_space(out, size) : NULL;
    if (!space)
        return;
    va_start(args, format);
    (void)vsnprintf(space, size, format, args);
    va_end(args);
    out->size--;
}
