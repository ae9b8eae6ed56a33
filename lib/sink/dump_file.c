#include "sink/dump_file.h"

#include "base/error.h"
#include "base/util.h"
#include "os/system.h"

#include <stdio.h>
#include <stdlib.h>

static jts_dump_file *dump_files;

/* Forgets those that a parent process wrote, or that someone has deleted or replaced. */
static void dump_files_prune(uint32_t pid)
{
    for (jts_dump_file **link = &dump_files, *file; (file = *link);) {
        if (file->users ||
            (file->pid == pid && jts_append_identity(file->path) == file->identity)) {
            link = &file->next;
            continue;
        }
        *link = file->next;
        jts_os_unmap(file->page, jts_os_page_size());
        free(file->path);
        free(file);
    }
}

static jts_status dump_file_create(const char *directory, const jts_isa_info *isa, uint32_t pid,
                                   jts_dump_file **created)
{
    char name[32];
    (void)snprintf(name, sizeof name, "jit-%u.dump", pid);
    const size_t directory_size = strlen(directory) + 1;
    jts_dump_file *file = calloc(1, sizeof *file + directory_size);
    if (!file)
        return JTS_FAIL_MEMORY();
    const jts_status status = jts_append_claim(directory, name, &file->path);
    if (status != JTS_OK) {
        free(file);
        return status;
    }
    memcpy(file->directory, directory, directory_size);
    file->identity = jts_append_identity(file->path);
    file->last_user = strcmp(file->path + directory_size, name) != 0;
    file->pid = pid;
    file->isa = isa;
    file->next = dump_files;
    *created = dump_files = file;
    return JTS_OK;
}

static jts_status dump_file_write_header(jts_dump_file *file)
{
    struct {
        uint32_t magic, version, size, elf_machine, padding, pid;
        uint64_t time_ns, flags;
    } header = {.magic = 0x4a695444,
                .version = 1,
                .size = sizeof header,
                .elf_machine = file->isa->elf_machine,
                .pid = file->pid,
                .time_ns = jts_os_now_ns()};
    const struct iovec piece = {&header, sizeof header};
    return jts_append(&file->out, &piece, 1) ? JTS_OK
                                             : JTS_FAIL_SYSTEM("cannot write %s", file->path);
}

static jts_status dump_file_open(jts_dump_file *file)
{
    bool empty;
    JTS_TRY(jts_append_open(file->path, &file->out, &empty));
    jts_status status = empty ? dump_file_write_header(file) : JTS_OK;
    if (status == JTS_OK && !file->page)
        status = jts_append_announce(file->out.fd, file->path, &file->page);
    if (status != JTS_OK)
        jts_append_close(&file->out);
    return status;
}

jts_status jts_dump_file_acquire(const char *directory, const jts_isa_info *isa,
                                 jts_dump_file **file)
{
    const uint32_t pid = jts_os_process_id();
    dump_files_prune(pid);
    jts_dump_file *found = NULL;
    uint64_t user = 0;
    for (jts_dump_file *each = dump_files; each; each = each->next) {
        if (each->pid != pid)
            continue;
        user = JTS_MAX(user, each->last_user + 1);
        if (each->isa == isa && strcmp(each->directory, directory) == 0)
            found = each;
    }
    if (!found)
        JTS_TRY(dump_file_create(directory, isa, pid, &found));
    if (!found->users)
        JTS_TRY(dump_file_open(found));
    found->users++;
    found->last_user = JTS_MAX(found->last_user, user);
    *file = found;
    return JTS_OK;
}

void jts_dump_file_release(jts_dump_file *file)
{
    if (!--file->users)
        jts_append_close(&file->out);
}
