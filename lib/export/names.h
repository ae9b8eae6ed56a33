/* What exports call a profile's symbols. */
#ifndef JTS_EXPORT_NAMES_H
#define JTS_EXPORT_NAMES_H

#include "base/writer.h"

#include <jitscope/profile.h>

/* One piece of text for each symbol, in order. A zeroed list is empty. */
typedef struct jts_texts {
    jts_writer text;
    size_t *starts; /* one more than there are pieces */
} jts_texts;

typedef void (*jts_text_maker)(jts_writer *out, size_t index, void *user);

jts_status jts_texts_make(jts_texts *texts, size_t count, jts_text_maker make, void *user);
void jts_texts_free(jts_texts *texts);

/* Terminated. */
static inline char *jts_texts_at(const jts_texts *texts, size_t index)
{
    return (char *)texts->text.bytes + texts->starts[index];
}

static inline void jts_put_piece(jts_writer *out, const jts_texts *texts, size_t index)
{
    jts_put(out, jts_texts_at(texts, index), texts->starts[index + 1] - texts->starts[index] - 1);
}

/* Valid UTF-8, demangled, and with the tier if the symbol has one. For a format that knows a
 * function by name alone, `distinct` adds the position to a name that is empty or shared. */
jts_status jts_names_make(jts_texts *names, const jts_symbol *symbols, size_t count, bool distinct);

/* Its tier, or else its kind: "optimized", "native" and so on. */
const char *jts_symbol_category(const jts_symbol *symbol);

#endif
