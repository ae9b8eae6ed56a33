#include "report/text.h"

#include "base/error.h"
#include "base/utf8.h"

#include <math.h>
#include <stdarg.h>

enum { REPLACEMENT_CHARACTER = 0xfffd };

static bool is_surrogate(uint32_t point)
{
    return point >= 0xd800 && point <= 0xdfff;
}

/* The length of the UTF-8 sequence at the start of `text`, or 0 if it is not a valid one. */
static size_t read_point(jts_span text, uint32_t *point)
{
    const uint8_t *bytes = (const uint8_t *)text.at;
    const size_t size = jts_utf8_length(bytes, jts_span_size(text));
    *point = size > 1 ? bytes[0] & 0x7fu >> size : bytes[0];
    for (size_t i = 1; i < size; i++)
        *point = *point << 6 | (bytes[i] & 0x3f);
    return size;
}

static void put_point(jts_writer *out, uint32_t point)
{
    if (!point) {
        jts_put_text(out, "\\x00");
    } else if (point < 0x80) {
        jts_put_int(out, point, 1);
    } else {
        unsigned more = point >= 0x10000 ? 3 : point >= 0x800 ? 2 : 1;
        jts_put_int(out, 0xff80u >> more | point >> 6 * more, 1);
        while (more--)
            jts_put_int(out, 0x80 | (point >> 6 * more & 0x3f), 1);
    }
}

/* The length of the \xhh or \uhhhh at the start of `text`, or 0. */
static size_t read_hex_escape(jts_span text, uint32_t *unit)
{
    const size_t size = jts_span_starts(text, "\\x") ? 4 : jts_span_starts(text, "\\u") ? 6 : 0;
    if (!size || size > jts_span_size(text))
        return 0;
    uint32_t value = 0;
    for (size_t i = 2; i < size; i++) {
        const unsigned digit = (unsigned)text.at[i] - '0';
        const unsigned letter = ((unsigned)text.at[i] | 0x20) - 'a';
        if (digit > 9 && letter > 5)
            return 0;
        value = value << 4 | (digit <= 9 ? digit : letter + 10);
    }
    *unit = value;
    return size;
}

static size_t read_escape(jts_span text, uint32_t *point)
{
    if (jts_span_starts(text, "\\\\") || jts_span_starts(text, "\\n")) {
        *point = text.at[1] == 'n' ? '\n' : '\\';
        return 2;
    }
    const size_t size = read_hex_escape(text, point);
    if (!size || !is_surrogate(*point))
        return size;
    uint32_t low = 0;
    const size_t more = read_hex_escape((jts_span){text.at + size, text.end}, &low);
    const bool is_pair = *point < 0xdc00 && is_surrogate(low) && low >= 0xdc00;
    *point = is_pair ? 0x10000 + ((*point & 0x3ff) << 10 | (low & 0x3ff)) : REPLACEMENT_CHARACTER;
    return is_pair ? size + more : size;
}

/* The length of the \xhh escapes that spell one character of UTF-8, or 0. */
static size_t read_escaped_bytes(jts_span text, uint32_t *point)
{
    char bytes[4];
    size_t count = 0;
    for (uint32_t byte; count < sizeof bytes && read_hex_escape(text, &byte) == 4; text.at += 4)
        bytes[count++] = (char)byte;
    return count ? 4 * read_point((jts_span){bytes, bytes + count}, point) : 0;
}

static bool is_plain(char byte)
{
    return (uint8_t)(byte - '#') < 0x7f - '#' ? byte != '\\' : byte == ' ';
}

static void put_plain_run(jts_writer *out, jts_span *text)
{
    const char *run = text->at;
    while (text->at < text->end && is_plain(*text->at))
        text->at++;
    jts_put(out, run, (size_t)(text->at - run));
}

void jts_put_decoded(jts_writer *out, jts_span text, jts_spelling spelling)
{
    const bool quoted = spelling == JTS_SPELLING_QUOTED && jts_span_size(text) >= 2 &&
                        text.at[0] == '"' && text.end[-1] == '"';
    if (quoted)
        text = (jts_span){text.at + 1, text.end - 1};
    for (put_plain_run(out, &text); text.at < text.end; put_plain_run(out, &text)) {
        if ((quoted && jts_span_starts(text, "\"\"")) || jts_span_starts(text, "\r\n"))
            text.at++;
        uint32_t point;
        size_t size = spelling == JTS_SPELLING_BYTES ? read_escaped_bytes(text, &point) : 0;
        if (!size && (spelling == JTS_SPELLING_ESCAPED || spelling == JTS_SPELLING_BYTES))
            size = read_escape(text, &point);
        if (!size)
            size = read_point(text, &point);
        put_point(out, point); /* a stray byte is taken as Latin-1 */
        text.at += size ? size : 1;
    }
}

static bool reorders_text(uint32_t point)
{
    return (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

void jts_put_printable(jts_writer *out, const char *text)
{
    jts_span rest = jts_span_of(text);
    for (put_plain_run(out, &rest); rest.at < rest.end; put_plain_run(out, &rest)) {
        uint32_t point;
        const size_t size = read_point(rest, &point);
        if (point == '\n')
            jts_put_text(out, "\\n");
        else if (!size || point < ' ' || (point >= 0x7f && point < 0xa0))
            jts_put_format(out, "\\x%02x", point);
        else if (reorders_text(point))
            jts_put_format(out, "\\u%04x", point);
        else
            jts_put(out, rest.at, size);
        rest.at += size ? size : 1;
    }
}

/* Surrogate pairs, whose UTF-8 starts with 0xf0 or more, come before U+E000 to U+FFFF. */
static int utf16_rank(char byte)
{
    const int value = (uint8_t)byte;
    return value == 0xee || value == 0xef ? value + 0x100 : value;
}

int jts_compare_utf16(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return utf16_rank(*a) - utf16_rank(*b);
}

void jts_put_percent(jts_writer *out, double percent)
{
    if (!isfinite(percent)) {
        jts_put_text(out, isnan(percent) ? "  NaN%" : "Infinity%");
        return;
    }
    /* The only ties that a double can hold are quarters, and printf rounds those to even. */
    const bool is_tie = fmod(percent, 0.5) == 0.25;
    jts_put_format(out, "%5.1f%%", is_tie ? percent + 0.01 : percent);
}

void jts_report_note(const jts_report_options *options, const char *format, ...)
{
    if (!options->note)
        return;
    char raw[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);

    char printable[4 * sizeof raw + 1] = {0};
    jts_writer out = jts_writer_over(printable, sizeof printable - 1);
    jts_put_printable(&out, raw);
    options->note(printable, options->user);
}

jts_status jts_report_flush(jts_writer *text, FILE *out)
{
    JTS_TRY(jts_writer_finish(text));
    if ((text->size && fwrite(text->bytes, text->size, 1, out) != 1) || fflush(out) != 0)
        return JTS_FAIL_SYSTEM("cannot write the report");
    text->size = 0;
    return JTS_OK;
}
