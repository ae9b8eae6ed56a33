#include "export/json.h"

#include "base/utf8.h"

void jts_put_utf8(jts_writer *out, const char *text, size_t size)
{
    size_t clean = 0;
    for (size_t at = 0; at < size;) {
        const size_t length = jts_utf8_length((const uint8_t *)text + at, size - at);
        if (!length) {
            jts_put(out, text + clean, at - clean);
            jts_put_text(out, "\xef\xbf\xbd");
            clean = ++at;
        }
        at += length;
    }
    jts_put(out, text + clean, size - clean);
}

json_t *jts_json_text(const char *text, size_t size)
{
    jts_writer valid = {0};
    jts_put_utf8(&valid, text, size);
    json_t *string =
        valid.status == JTS_OK ? json_stringn_nocheck((char *)valid.bytes, valid.size) : NULL;
    jts_writer_free(&valid);
    return string;
}

static int put_dumped(const char *text, size_t size, void *out)
{
    for (const char *bracket; (bracket = memchr(text, '<', size)); text = bracket + 1) {
        jts_put(out, text, (size_t)(bracket - text));
        jts_put_text(out, "\\u003c");
        size -= (size_t)(bracket + 1 - text);
    }
    jts_put(out, text, size);
    return 0;
}

void jts_put_json(jts_writer *out, json_t *value)
{
    if (json_dump_callback(value, put_dumped, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->status = JTS_ERR_MEMORY;
    json_decref(value);
}
