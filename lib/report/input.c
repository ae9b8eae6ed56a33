#include "report/input.h"

#include "base/error.h"
#include "base/util.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Small enough that the bytes are still in the cache when they are parsed. */
enum { INPUT_STEP = 128 << 10 };

static jts_status input_wrap(jts_input *in, int fd)
{
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return JTS_FAIL_SYSTEM("cannot read %s", in->name);
    if (S_ISDIR(facts.st_mode))
        return JTS_FAIL(JTS_ERR_FORMAT, "%s is a folder; name a log or a trace in it", in->name);
    in->file_size = S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : 0;
    in->file = gzdopen(fd, "rb");
    return in->file ? JTS_OK : JTS_FAIL_MEMORY();
}

static jts_status input_adopt(jts_input *in, int fd)
{
    if (fd < 0)
        return JTS_FAIL_SYSTEM("cannot open %s", in->name);
    const jts_status status = input_wrap(in, fd);
    if (status != JTS_OK)
        close(fd);
    return status;
}

jts_status jts_input_open(jts_input *in, const char *path)
{
    const bool is_stdin = !strcmp(path, "-");
    *in = (jts_input){.name = is_stdin ? "standard input" : path};
    const int fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    JTS_TRY(input_adopt(in, fd));
    jts_status status = jts_input_need(in, 1);
    if (status == JTS_OK && !jts_input_left(in))
        status = JTS_FAIL(JTS_ERR_FORMAT, "%s is empty", in->name);
    if (status != JTS_OK)
        jts_input_close(in);
    return status;
}

void jts_input_close(jts_input *in)
{
    gzclose(in->file);
    free(in->buffer);
    *in = (jts_input){0};
}

const char *jts_input_title(const jts_input *in)
{
    const char *slash = strrchr(in->name, '/');
    return slash ? slash + 1 : in->name;
}

/* Leaves room for one more step after the unread bytes. */
static jts_status input_make_room(jts_input *in)
{
    const size_t left = jts_input_left(in);
    if (in->at != in->buffer)
        memmove(in->buffer, in->at, left);
    in->at = in->buffer;
    if (in->capacity < left + INPUT_STEP) {
        const size_t capacity = left + left / 2 + 2 * (size_t)INPUT_STEP;
        in->at = realloc(in->buffer, capacity + JTS_INPUT_PADDING);
        if (!in->at) {
            in->at = in->end = in->buffer;
            return JTS_FAIL_MEMORY();
        }
        in->buffer = in->at;
        in->capacity = capacity;
    }
    in->end = in->at + left;
    return JTS_OK;
}

static jts_status input_step(jts_input *in)
{
    JTS_TRY(input_make_room(in));
    const int count = gzread(in->file, in->end, INPUT_STEP);
    in->end += JTS_MAX(count, 0);
    in->bytes_read += (uint64_t)JTS_MAX(count, 0);
    memset(in->end, 0, JTS_INPUT_PADDING);
    if (in->progress) {
        const uint64_t done = in->file_size ? (uint64_t)gzoffset(in->file) : in->bytes_read;
        in->progress(done, count == INPUT_STEP ? in->file_size : done, in->user);
    }
    if (count == INPUT_STEP)
        return JTS_OK;

    int error;
    gzerror(in->file, &error);
    in->ended = true;
    in->cut_short = error == Z_BUF_ERROR;
    if (error == Z_OK || error == Z_BUF_ERROR)
        return JTS_OK;
    if (error == Z_ERRNO)
        return JTS_FAIL_SYSTEM("cannot read %s", in->name);
    if (error == Z_MEM_ERROR)
        return JTS_FAIL_MEMORY();
    return JTS_FAIL(JTS_ERR_FORMAT, "%s is a damaged gzip file", in->name);
}

jts_status jts_input_need(jts_input *in, size_t size)
{
    while (jts_input_left(in) < size && !in->ended)
        JTS_TRY(input_step(in));
    return JTS_OK;
}

jts_status jts_input_rewind(jts_input *in)
{
    if (gzrewind(in->file) != 0)
        return JTS_FAIL_SYSTEM("cannot read %s again", in->name);
    in->at = in->end;
    in->ended = false;
    return jts_input_need(in, 1);
}

static jts_status input_copy_to(jts_input *in, FILE *copy)
{
    while (jts_input_left(in)) {
        if (fwrite(in->at, jts_input_left(in), 1, copy) != 1 || fflush(copy) != 0)
            return JTS_FAIL_SYSTEM("cannot copy %s to a temporary file", in->name);
        in->at = in->end;
        JTS_TRY(jts_input_need(in, 1));
    }
    rewind(copy);
    gzclose(in->file);
    in->file = NULL;
    JTS_TRY(input_adopt(in, fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0)));
    return jts_input_rewind(in);
}

jts_status jts_input_keep(jts_input *in)
{
    if (in->file_size)
        return JTS_OK;
    FILE *copy = tmpfile();
    if (!copy)
        return JTS_FAIL_SYSTEM("cannot make a temporary copy of %s", in->name);
    const jts_status status = input_copy_to(in, copy);
    fclose(copy);
    return status;
}
