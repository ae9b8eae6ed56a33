/* Prints a log of itself and of the library that it is given, listing the mappings as V8 does. Each
 * run has one tick each in main, an exported function and a static one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static void hidden_tick(uintptr_t address)
{
    printf("tick,0x%jx,1,0,0x0,0\n", (uintmax_t)address);
}

void print_ticks(void) __asm__("_ZN7subject5ticksEv");
void print_ticks(void)
{
    hidden_tick((uintptr_t)hidden_tick + 2);
    hidden_tick((uintptr_t)__builtin_extract_return_addr(__builtin_return_address(0)));
    hidden_tick((uintptr_t)print_ticks + 2);
}

/* qemu's /proc/self/maps, where V8 would look, does not show what is executable. */
static int print_mappings(struct dl_phdr_info *module, size_t size, void *program)
{
    char path[PATH_MAX];
    if (!realpath(*module->dlpi_name ? module->dlpi_name : program, path))
        return 0;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        const uintmax_t start = module->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            printf("shared-library,%s,0x%jx,0x%jx,0\n", path, start - part->p_offset,
                   start + part->p_memsz);
    }
    return 0;
}

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void (*print)(void) =
        library ? (void (*)(void))dlsym(library, "_ZN7subject5ticksEv") : print_ticks;
    dl_iterate_phdr(print_mappings, argv[0]);
    print();
    return 0;
}
