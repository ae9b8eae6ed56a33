/* Users' text in JSON. jansson quotes it; long lists of numbers go straight to the writer. */
#ifndef JTS_EXPORT_JSON_H
#define JTS_EXPORT_JSON_H

#include "base/writer.h"

#include <jansson.h>

/* Appends the text, with U+FFFD for each byte that is not part of valid UTF-8. */
void jts_put_utf8(jts_writer *out, const char *text, size_t size);

/* A string, repaired in the same way. NULL if memory is out. */
json_t *jts_json_text(const char *text, size_t size);

static inline json_t *jts_json_string(const char *text)
{
    return jts_json_text(text, strlen(text));
}

/* Takes over `value`; NULL is a memory error. It writes no '<', so it is safe inside <script>. */
void jts_put_json(jts_writer *out, json_t *value);

#endif
