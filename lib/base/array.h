/* Growable arrays: a pointer, a count and a capacity. */
#ifndef JTS_BASE_ARRAY_H
#define JTS_BASE_ARRAY_H

#include <jitscope/base.h>

#define JTS_ARRAY(type)                                                                            \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        size_t count, capacity;                                                                    \
    }

/* `items` is the address of the array's pointer. False, with the array intact, if memory is out. */
bool jts_array_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define JTS_ARRAY_RESERVE(array, needed)                                                           \
    ((needed) <= (array)->capacity ||                                                              \
     jts_array_grow(&(array)->items, &(array)->capacity, (needed),                                 \
                    sizeof(__typeof__(*(array)->items))))

/* Appends the value given. False if memory is out. */
#define JTS_ARRAY_PUSH(array, ...)                                                                 \
    (JTS_ARRAY_RESERVE(array, (array)->count + 1) &&                                               \
     ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

#endif
