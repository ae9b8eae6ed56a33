/* Prints a log of itself and of the library that it is given, listing the mappings as V8 does. Each
 * run has one tick each in main, an exported function and a static one. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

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

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        return 1;
    char line[4200];
    while (fgets(line, sizeof line, maps)) {
        uintmax_t start, end, offset;
        char rights[5];
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%jx-%jx %4s %jx", &start, &end, rights, &offset) == 4 &&
            rights[2] == 'x' && strchr(line, '/'))
            printf("shared-library,%s,0x%jx,0x%jx,0\n", strchr(line, '/'), start - offset, end);
    }
    fclose(maps);
    void (*print)(void) =
        library ? (void (*)(void))dlsym(library, "_ZN7subject5ticksEv") : print_ticks;
    print();
    return 0;
}
