/* Six frameless functions with no gaps between them, each of which spins in turn. The argument says
 * how they are registered: "up", "down", "batch", or "split" between two runtimes and folders. */
#include "functions.h"

#include <string.h>

enum { COUNT = 6, SLOT_BYTES = 16, SPINS = 30000000 };

/* Counts its argument down to 0. */
#if defined __x86_64__
static const uint8_t spin[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#elif defined __aarch64__
static const uint32_t spin[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

int main(int argc, char **argv)
{
    static const char *const names[COUNT] = {"f", "go", "third", "fourth", "fifth", "sixth"};
    require(argc == 2);
    jts_runtime *runtimes[2];
    assert_ok(jts_runtime_create(NULL, &runtimes[0]));
    runtimes[1] = runtimes[0];
    if (strcmp(argv[1], "split") == 0)
        assert_ok(jts_runtime_create(&(jts_runtime_options){.directory = "other"}, &runtimes[1]));

    jts_addr first;
    jts_code codes[COUNT];
    const jts_frame frameless = {0};
    assert_ok(jts_machine_alloc_code(test_machine(), 1024, &first));
    for (size_t i = 0; i < COUNT; i++) {
        codes[i] = (jts_code){names[i], first + i * SLOT_BYTES, sizeof spin, .frame = &frameless};
        assert_ok(jts_machine_write_code(test_machine(), codes[i].address, spin, sizeof spin));
    }
    const bool batch = strcmp(argv[1], "batch") == 0;
    const bool up = strcmp(argv[1], "up") == 0;
    if (batch)
        assert_ok(jts_code_added_batch(runtimes[0], codes, COUNT));
    for (size_t i = 0; !batch && i < COUNT; i++)
        assert_ok(jts_code_added(runtimes[i / 3], &codes[up ? i : COUNT - 1 - i]));
    for (size_t i = 0; i < COUNT; i++)
        test_call(codes[i].address, SPINS);
    return 0;
}
