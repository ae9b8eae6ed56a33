/* README.md gives the method. Usage: bench-events FOLDER [CASE-PREFIX] */
#include "bench.h"
#include "ordered_map.h"

#include <jitscope/jitscope.h>

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MILLION = 1000000, CODE_BYTES = 64, NAME_BYTES = 23, BATCH = 1000, MOST_THREADS = 4 };
enum { LOAD_HEADER_BYTES = 56, MAP_LINE_BYTES = 12 + 1 + 2 + 1 + NAME_BYTES };

typedef enum order { ASCENDING, DESCENDING, RANDOM } order;

typedef struct load {
    const char *suffix;
    size_t count;
    size_t threads;
    order order;
} load;

/* What one round works on. */
typedef struct world {
    jts_runtime *runtime;
    ordered_map *map;
    FILE *map_file;
    FILE *dump_file;
    int bare_file;
} world;

typedef void (*step)(world *w, size_t index);

typedef struct contender {
    step run;
    step fill; /* untimed, beforehand */
    const char *features;
} contender;

typedef struct result {
    double ns;
    double bytes;
} result;

static const char *folder;
static const char *wanted_cases = "";
static char (*names)[NAME_BYTES];
static jts_addr *addresses;
static jts_addr *scattered; /* the same, in an order that no branch predictor has seen */
static size_t function_count;
static char *code_memory;

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(1);
    }
}

static jts_code function_at(size_t index)
{
    return (jts_code){.name = names[index], .address = addresses[index], .size = CODE_BYTES};
}

static void our_add(world *w, size_t index)
{
    const jts_code code = function_at(index);
    bench_check(jts_code_added(w->runtime, &code));
}

static void our_batch(world *w, size_t index)
{
    const size_t size = function_count > BATCH ? BATCH : function_count / MOST_THREADS;
    if (index % size)
        return;
    jts_code codes[BATCH];
    for (size_t i = 0; i < size; i++)
        codes[i] = function_at(index + i);
    bench_check(jts_code_added_batch(w->runtime, codes, size));
}

static void our_lookup(world *w, size_t index)
{
    jts_code_info info;
    require(jts_code_lookup(w->runtime, scattered[index] + 5, &info, NULL, 0), "look-up");
}

static void our_move(world *w, size_t index)
{
    const jts_addr from = scattered[index];
    bench_check(jts_code_moved(w->runtime, from, from + MILLION * CODE_BYTES));
}

static void our_remove(world *w, size_t index)
{
    bench_check(jts_code_removed(w->runtime, scattered[index]));
}

static void map_add(world *w, size_t index)
{
    const jts_code code = function_at(index);
    ordered_map_add(w->map, &code);
}

static void map_lookup(world *w, size_t index)
{
    jts_code_info info;
    require(ordered_map_lookup(w->map, scattered[index] + 5, &info), "look-up");
}

static void map_move(world *w, size_t index)
{
    const jts_addr from = scattered[index];
    ordered_map_move(w->map, from, from + MILLION * CODE_BYTES);
}

static void map_remove(world *w, size_t index)
{
    ordered_map_remove(w->map, scattered[index]);
}

static void usual_perfmap(world *w, size_t index)
{
    fprintf(w->map_file, "%" PRIx64 " %x %s\n", addresses[index], CODE_BYTES, names[index]);
    require(fflush(w->map_file) == 0, "fflush");
}

static void usual_jitdump(world *w, size_t index)
{
    const uint64_t header[LOAD_HEADER_BYTES / 8] = {
        0, (uint64_t)bench_now_ns(), 0, addresses[index], addresses[index], CODE_BYTES, index};
    flockfile(w->dump_file);
    fwrite(header, sizeof header, 1, w->dump_file);
    fwrite(names[index], NAME_BYTES, 1, w->dump_file);
    fwrite((void *)(uintptr_t)addresses[index], CODE_BYTES, 1, w->dump_file);
    require(fflush(w->dump_file) == 0, "fflush");
    funlockfile(w->dump_file);
}

static void usual_both(world *w, size_t index)
{
    usual_perfmap(w, index);
    usual_jitdump(w, index);
}

static void bare_perfmap(world *w, size_t index)
{
    (void)index;
    require(write(w->bare_file, names, MAP_LINE_BYTES) > 0, "write");
}

static void bare_jitdump(world *w, size_t index)
{
    (void)index;
    require(write(w->bare_file, names, LOAD_HEADER_BYTES + NAME_BYTES + CODE_BYTES) > 0, "write");
}

static void shuffle(jts_addr *items)
{
    for (size_t i = function_count; i > 1; i--) {
        const size_t other = (size_t)lrand48() % i;
        const jts_addr item = items[other];
        items[other] = items[i - 1];
        items[i - 1] = item;
    }
}

static void lay_out(const load *work)
{
    function_count = work->count;
    for (size_t i = 0; i < work->count; i++) {
        const size_t place = work->order == DESCENDING ? work->count - 1 - i : i;
        scattered[i] = addresses[i] = (uintptr_t)code_memory + place * CODE_BYTES;
    }
    if (work->order == RANDOM)
        shuffle(addresses);
}

/* A small round reuses the pages of the one before, so there it is the heap in use. */
static double memory_bytes(void)
{
    if (function_count < MILLION)
        return (double)mallinfo2().uordblks;
    char text[128] = "";
    const int file = open("/proc/self/statm", O_RDONLY);
    require(read(file, text, sizeof text - 1) > 0, "/proc/self/statm");
    close(file);
    return strtod(strchr(text, ' '), NULL) * getpagesize();
}

typedef struct share {
    world *world;
    step run;
    size_t first;
    size_t count;
    pthread_barrier_t *start;
    double began;
    double ended;
} share;

static void *run_share(void *user)
{
    share *mine = user;
    pthread_barrier_wait(mine->start);
    mine->began = bench_now_ns();
    for (size_t i = mine->first; i < mine->first + mine->count; i++)
        mine->run(mine->world, i);
    mine->ended = bench_now_ns();
    return NULL;
}

static double time_steps(world *w, step run, const load *work)
{
    share shares[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    pthread_barrier_t start;
    const size_t each = work->count / work->threads;
    pthread_barrier_init(&start, NULL, (unsigned)work->threads);
    for (size_t i = 0; i < work->threads; i++) {
        shares[i] = (share){w, run, i * each, each, &start, 0, 0};
        require(!pthread_create(&threads[i], NULL, run_share, &shares[i]), "pthread_create");
    }
    double began = INFINITY;
    double ended = 0;
    for (size_t i = 0; i < work->threads; i++) {
        pthread_join(threads[i], NULL);
        began = fmin(began, shares[i].began);
        ended = fmax(ended, shares[i].ended);
    }
    pthread_barrier_destroy(&start);
    return (ended - began) / (double)work->count;
}

static void remove_files(void)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    unlink(path);
    unlink("map");
    unlink("dump");
    unlink("bare");
}

static result run_round(const contender *who, const load *work)
{
    const jts_runtime_options options = {
        .features = who->features, .directory = folder, .ignore_environment = true};
    world w = {.map = ordered_map_create(),
               .map_file = fopen("map", "a"),
               .dump_file = fopen("dump", "a"),
               .bare_file = open("bare", O_WRONLY | O_CREAT | O_APPEND, 0600)};
    require(w.map_file && w.dump_file && w.bare_file >= 0, folder);
    bench_check(jts_runtime_create(&options, &w.runtime));
    for (size_t i = 0; who->fill && i < work->count; i++)
        who->fill(&w, i);
    const double before = memory_bytes();
    const double ns = time_steps(&w, who->run, work);
    const result measured = {ns, (memory_bytes() - before) / (double)work->count - NAME_BYTES};
    remove_files();
    if (work->count < MILLION) { /* or else the process ends */
        bench_check(jts_runtime_destroy(w.runtime));
        ordered_map_destroy(w.map);
    }
    fclose(w.map_file);
    fclose(w.dump_file);
    close(w.bare_file);
    return measured;
}

static result run_round_apart(const contender *who, const load *work)
{
    int ends[2];
    result measured;
    require(!pipe(ends), "pipe");
    const pid_t child = fork();
    if (child == 0) {
        measured = run_round(who, work);
        _exit(write(ends[1], &measured, sizeof measured) < 0);
    }
    close(ends[1]);
    require(read(ends[0], &measured, sizeof measured) > 0, "a round failed");
    close(ends[0]);
    waitpid(child, NULL, 0);
    return measured;
}

typedef struct race {
    const char *name;
    const char *peer_name;
    contender ours, peer, floor;
} race;

static void run_race(const race *each, const load *work)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", each->name, work->suffix);
    if (strncmp(name, wanted_cases, strlen(wanted_cases)) != 0)
        return;
    const contender *contenders[] = {&each->ours, &each->peer, &each->floor};
    result best[] = {{NAN, NAN}, {NAN, NAN}, {NAN, NAN}};
    const bool large = work->count == MILLION;
    lay_out(work);
    const unsigned large_rounds = each->peer.fill || !each->peer.run ? 1 : 2;
    for (unsigned round = 0; round < (large ? large_rounds : 50); round++) {
        shuffle(scattered);
        for (size_t i = 0; i < 3 && contenders[i]->run; i++) {
            const result measured = (large ? run_round_apart : run_round)(contenders[i], work);
            best[i] = (result){fmin(best[i].ns, measured.ns), fmin(best[i].bytes, measured.bytes)};
        }
    }
    bench_row(name, "ns", best[0].ns, best[1].ns, each->peer_name, best[2].ns);
    snprintf(name, sizeof name, "add-memory%s", work->suffix);
    if (strcmp(each->name, "add") == 0)
        bench_row(name, "bytes", best[0].bytes, best[1].bytes, each->peer_name, NAN);
    fflush(stdout);
}

static const race races[] = {
    {"add", "std::map", .ours = {.run = our_add}, .peer = {.run = map_add}},
    {"add-perfmap", "fprintf and fflush", .ours = {.run = our_add, .features = "perfmap"},
     .peer = {.run = usual_perfmap}, .floor = {.run = bare_perfmap}},
    {"add-jitdump", "fwrite and fflush", .ours = {.run = our_add, .features = "jitdump"},
     .peer = {.run = usual_jitdump}, .floor = {.run = bare_jitdump}},
    {"add-batch", "a write and flush to each file",
     .ours = {.run = our_batch, .features = "perfmap,jitdump"}, .peer = {.run = usual_both}},
    {"add-gdb", NULL, .ours = {.run = our_add, .features = "gdb"}},
    {"lookup", "std::map", .ours = {.run = our_lookup, .fill = our_add},
     .peer = {.run = map_lookup, .fill = map_add}},
    {"move", "std::map", .ours = {.run = our_move, .fill = our_add},
     .peer = {.run = map_move, .fill = map_add}},
    {"remove", "std::map", .ours = {.run = our_remove, .fill = our_add},
     .peer = {.run = map_remove, .fill = map_add}}};

static const load loads[] = {{"", MILLION, 1, ASCENDING},
                             {"-4-threads", MILLION, MOST_THREADS, ASCENDING},
                             {"-1k", 1000, 1, ASCENDING},
                             {"-1k-4-threads", 1000, MOST_THREADS, ASCENDING}};

int main(int argc, char **argv)
{
    require(argc > 1 && !chdir(argv[1]), "usage: bench-events FOLDER [CASE-PREFIX]");
    folder = argv[1];
    wanted_cases = argc > 2 ? argv[2] : "";
    names = malloc(MILLION * sizeof *names);
    addresses = malloc(MILLION * sizeof *addresses);
    scattered = malloc(MILLION * sizeof *scattered);
    code_memory = malloc(MILLION * CODE_BYTES);
    require(names && addresses && scattered && code_memory, "malloc");
    memset(code_memory, 0xc3, MILLION * CODE_BYTES);
    for (unsigned i = 0; i < MILLION; i++)
        snprintf(names[i], NAME_BYTES, "module.function_%06u", i);

    run_race(&races[0], &(load){"-descending", MILLION, 1, DESCENDING});
    run_race(&races[0], &(load){"-random", MILLION, 1, RANDOM});
    for (size_t i = 0; i < sizeof races / sizeof *races; i++)
        for (size_t j = 0; j < sizeof loads / sizeof *loads; j++)
            run_race(&races[i], &loads[j]);
    return 0;
}
