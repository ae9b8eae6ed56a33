/* The command: runs a program's main() on this CPU or on a simulated one. */
#include "tinyvm.h"

#include <jitscope/sim.h>

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SOURCE_BYTES = 16 << 20, EXIT_USAGE = 2 };

static const char usage[] =
    "usage: tinyvm [--target arm|arm64|x86|x64] [--tier baseline|optimized] FILE\n"
    "  --target  run on the simulator\n"
    "  --tier    start in this tier, and leave it only through optimize()\n"
    "JITSCOPE=prof, count, trace, perfmap, jitdump or gdb turns a feature on.\n";

static bool complain(const char *subject, const char *cause)
{
    fprintf(stderr, "tinyvm: %s%s%s\n", subject ? subject : "", subject ? ": " : "", cause);
    return false;
}

static bool check(jts_status status)
{
    return status == JTS_OK || complain(NULL, jts_error_message());
}

/* The text lives until the program ends. */
static bool read_source(const char *path, const char **source)
{
    static char text[MAX_SOURCE_BYTES + 1];
    FILE *file = fopen(path, "rb");
    if (!file)
        return complain(path, strerror(errno));
    size_t size = fread(text, 1, sizeof text, file);
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error)
        return complain(path, strerror(error));
    if (size > MAX_SOURCE_BYTES)
        return complain(path, "larger than 16 MiB");
    if (strlen(text) != size)
        return complain(path, "holds a NUL byte, so it is not UTF-8 text");
    *source = text;
    return true;
}

static bool run(jts_machine *machine, const tinyvm_options *options, const char *path)
{
    const char *source;
    jts_runtime *runtime;
    if (!read_source(path, &source) ||
        !check(jts_runtime_create(&(jts_runtime_options){.machine = machine}, &runtime)))
        return false;
    tinyvm *vm;
    bool ok = tinyvm_create(runtime, options, &vm) && tinyvm_load(vm, path, source) &&
              tinyvm_call(vm, "main", NULL, 0, NULL);
    bool printed = (fflush(stdout) == 0 && !ferror(stdout)) || complain("stdout", strerror(errno));
    if (!ok)
        complain(NULL, tinyvm_error(vm));
    tinyvm_destroy(vm);
    return check(jts_runtime_destroy(runtime)) && ok && printed;
}

static bool run_simulated(const char *target, const tinyvm_options *options, const char *path)
{
    jts_isa isa;
    if (!check(jts_isa_parse(target, &isa)))
        return false;
#if TINYVM_HAS_SIM
    jts_machine *sim;
    if (!check(jts_sim_create(isa, NULL, &sim)))
        return false;
    bool ok = run(sim, options, path);
    jts_sim_destroy(sim);
    return ok;
#else
    (void)options, (void)path;
    return complain(target, "this build has no simulator; configure it with -DJITSCOPE_SIM=ON");
#endif
}

int main(int argc, char **argv)
{
    static const struct option known[] = {{"target", required_argument, NULL, 't'},
                                          {"tier", required_argument, NULL, 'r'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    tinyvm_options options = {0};
    const char *target = NULL;
    bool understood = true;
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(usage, stdout) == EOF;
        if (option == 't')
            target = optarg;
        else if (option == 'r' && strcmp(optarg, "baseline") == 0)
            options.tier = JTS_TIER_BASELINE;
        else if (option == 'r' && strcmp(optarg, "optimized") == 0)
            options.tier = JTS_TIER_OPTIMIZED;
        else
            understood = option == 'r' && complain(optarg, "no such tier");
    }
    if (!understood || optind != argc - 1) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    const char *path = argv[optind];
    bool ok = target ? run_simulated(target, &options, path) : run(NULL, &options, path);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
