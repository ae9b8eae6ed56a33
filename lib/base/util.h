#ifndef JTS_BASE_UTIL_H
#define JTS_BASE_UTIL_H

#include <jitscope/base.h>

#include <string.h>

#define JTS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define JTS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define JTS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define JTS_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define JTS_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "every supported ISA is little-endian");

/* `alignment` is a power of two. */
static inline uint64_t jts_align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Guest and host share addresses. */
static inline void *jts_pointer(jts_addr address)
{
    return (void *)(uintptr_t)address;
}

static inline jts_addr jts_address(const volatile void *pointer)
{
    return (uintptr_t)pointer;
}

/* One of the machine's words, which are 4 or 8 bytes. */
static inline jts_addr jts_word_load(jts_addr at, unsigned word_bytes)
{
    uint32_t narrow;
    uint64_t wide;
    if (word_bytes == sizeof narrow) {
        memcpy(&narrow, jts_pointer(at), sizeof narrow);
        return narrow;
    }
    memcpy(&wide, jts_pointer(at), sizeof wide);
    return wide;
}

static inline void jts_word_store(jts_addr at, unsigned word_bytes, jts_addr value)
{
    if (word_bytes == sizeof(uint32_t))
        memcpy(jts_pointer(at), &value, sizeof(uint32_t));
    else
        memcpy(jts_pointer(at), &value, sizeof value);
}

#endif
