/* The command: runs a program's main() on this CPU or on a simulated one. */
#include "tinyvm.h"

#include <jitscope/sim.h>

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SOURCE_BYTES = 16 << 20, EXIT_USAGE = 2 };

static const char usage[] =
    "usage: tinyvm [--target arm|arm64|x86|x64] [--tier baseline|optimized] FILE\n"
    "  --target  run on the simulator\n"
    "  --tier    start in this tier, and leave it only through optimize()\n"
    "JITSCOPE=prof, count, trace, perfmap, jitdump or gdb turns a feature on.";

static void check(jts_status status)
{
    if (status != JTS_OK)
        errx(EXIT_FAILURE, "%s", jts_error_message());
}

static const char *read_source(const char *path)
{
    static char text[MAX_SOURCE_BYTES + 1];
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    if (!file || ferror(file) || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
    if (size > MAX_SOURCE_BYTES)
        errx(EXIT_FAILURE, "%s: larger than 16 MiB", path);
    if (strlen(text) != size)
        errx(EXIT_FAILURE, "%s: holds a NUL byte, so it is not UTF-8 text", path);
    return text;
}

static bool run(jts_machine *machine, jts_tier tier, const char *path)
{
    const char *source = read_source(path);
    jts_runtime *runtime;
    check(jts_runtime_create(&(jts_runtime_options){.machine = machine}, &runtime));
    tinyvm *vm = tinyvm_create(runtime, tier);
    int32_t result;
    bool ok = vm && tinyvm_load(vm, path, source) && tinyvm_call(vm, "main", NULL, 0, &result);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "stdout");
    if (!ok)
        warnx("%s", tinyvm_error(vm));
    if (vm)
        tinyvm_destroy(vm);
    check(jts_runtime_destroy(runtime));
    return ok;
}

static bool run_simulated(const char *target, jts_tier tier, const char *path)
{
    jts_isa isa;
    check(jts_isa_parse(target, &isa));
#if TINYVM_HAS_SIM
    jts_machine *sim;
    check(jts_sim_create(isa, NULL, &sim));
    bool ok = run(sim, tier, path);
    jts_sim_destroy(sim);
    return ok;
#else
    (void)tier, (void)path;
    errx(EXIT_FAILURE, "%s needs the simulator; configure with -DJITSCOPE_SIM=ON", target);
#endif
}

int main(int argc, char **argv)
{
    static const struct option known[] = {{"target", required_argument, NULL, 't'},
                                          {"tier", required_argument, NULL, 'r'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    jts_tier tier = JTS_TIER_NONE;
    const char *target = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'h')
            return puts(usage) == EOF;
        if (option == 't')
            target = optarg;
        else if (option == 'r' && strcmp(optarg, "baseline") == 0)
            tier = JTS_TIER_BASELINE;
        else if (option == 'r' && strcmp(optarg, "optimized") == 0)
            tier = JTS_TIER_OPTIMIZED;
        else
            errx(EXIT_USAGE, "%s%s", option == 'r' ? "no such tier\n" : "", usage);
    }
    if (optind != argc - 1)
        errx(EXIT_USAGE, "%s", usage);
    bool ok = target ? run_simulated(target, tier, argv[optind]) : run(NULL, tier, argv[optind]);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
