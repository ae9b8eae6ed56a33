#include "runtime/runtime.h"

#include "base/error.h"
#include "base/writer.h"
#include "os/file.h"
#include "os/system.h"

#include <jitscope/code.h>

#include <signal.h>
#include <stdlib.h>

enum { DEFAULT_INTERVAL_US = 1000, LEAST_INTERVAL_US = 10, MOST_INTERVAL_US = 10000000 };

static const jts_module *const modules[] = {
    &jts_stacks_module, &jts_hooks_lock_module, &jts_registry_module, &jts_hooks_module,
    &jts_unwind_module, &jts_sinks_module,      &jts_tracer_module,   &jts_sampler_module,
    &jts_log_module,    &jts_profiler_module};

enum { MODULE_COUNT = JTS_COUNT(modules) };

/* Fork and exit are process-wide, so they need a list of every runtime. */
static pthread_mutex_t runtimes_lock = PTHREAD_MUTEX_INITIALIZER;
static jts_runtime *runtimes;

static void lock_runtimes(void)
{
    pthread_mutex_lock(&runtimes_lock);
    for (jts_runtime *runtime = runtimes; runtime; runtime = runtime->next)
        for (size_t i = MODULE_COUNT; i--;)
            if (modules[i]->lock)
                modules[i]->lock(runtime);
}

static void unlock_modules(bool in_child)
{
    for (jts_runtime *runtime = runtimes; runtime; runtime = runtime->next)
        for (size_t i = 0; i < MODULE_COUNT; i++)
            if (modules[i]->unlock)
                modules[i]->unlock(runtime, in_child);
}

static void resume_parent(void)
{
    unlock_modules(false);
    pthread_mutex_unlock(&runtimes_lock);
}

static void resume_child(void)
{
    unlock_modules(true);
    for (jts_runtime *runtime = runtimes; runtime; runtime = runtime->next)
        for (size_t i = 0; i < MODULE_COUNT; i++)
            if (modules[i]->forked)
                modules[i]->forked(runtime);
    pthread_mutex_unlock(&runtimes_lock);
}

static jts_status finish_modules(jts_runtime *runtime, size_t count)
{
    jts_status result = JTS_OK;
    while (count--) {
        const jts_status status = modules[count]->finish ? modules[count]->finish(runtime) : JTS_OK;
        if (status != JTS_OK)
            result = status;
    }
    return result;
}

static void finish_runtimes(void)
{
    pthread_mutex_lock(&runtimes_lock);
    for (jts_runtime *runtime = runtimes; runtime; runtime = runtime->next)
        (void)finish_modules(runtime, MODULE_COUNT);
    pthread_mutex_unlock(&runtimes_lock);
}

static jts_status enlist_runtime(jts_runtime *runtime)
{
    static bool watching_fork;
    static bool watching_exit;
    pthread_mutex_lock(&runtimes_lock);
    watching_fork = watching_fork || !pthread_atfork(lock_runtimes, resume_parent, resume_child);
    watching_exit = watching_exit || !atexit(finish_runtimes);
    const bool watching = watching_fork && watching_exit;
    if (watching) {
        runtime->next = runtimes;
        runtimes = runtime;
    }
    pthread_mutex_unlock(&runtimes_lock);
    return watching ? JTS_OK : JTS_FAIL_MEMORY();
}

static jts_status free_runtime(jts_runtime *runtime, size_t created_modules)
{
    pthread_mutex_lock(&runtimes_lock);
    jts_runtime **link = &runtimes;
    while (*link && *link != runtime)
        link = &(*link)->next;
    if (*link)
        *link = runtime->next;
    pthread_mutex_unlock(&runtimes_lock);

    const jts_status status = finish_modules(runtime, created_modules);
    while (created_modules--)
        if (modules[created_modules]->destroy)
            modules[created_modules]->destroy(runtime);
    free(runtime->directory);
    free(runtime);
    return status;
}

static jts_status find_feature(const char *word, size_t length, const jts_feature **found)
{
    char words[128] = "";
    jts_writer known = jts_writer_over(words, sizeof words);
    for (size_t i = 0; i < MODULE_COUNT; i++) {
        for (*found = modules[i]->features; *found && (*found)->word; ++*found) {
            if (strlen((*found)->word) == length && memcmp((*found)->word, word, length) == 0)
                return JTS_OK;
            jts_put_format(&known, known.size ? ", %s" : "%s", (*found)->word);
        }
    }
    return JTS_FAIL(JTS_ERR_ARGUMENT, "unknown JITSCOPE feature '%.*s'; the known ones are %s",
                    (int)length, word, words);
}

/* With no runtime it only checks the words. */
static jts_status start_features(jts_runtime *runtime, const char *words)
{
    static const char separators[] = ", \t\r\n";
    while (words && *(words += strspn(words, separators))) {
        const size_t length = strcspn(words, separators);
        const jts_feature *feature;
        JTS_TRY(find_feature(words, length, &feature));
        if (runtime)
            JTS_TRY(feature->start(runtime));
        words += length;
    }
    return JTS_OK;
}

static const char *setting(const jts_runtime_options *options, const char *name)
{
    return options->ignore_environment ? NULL : jts_os_setting(name);
}

static jts_status choose_interval(const jts_runtime_options *options, unsigned *interval_us)
{
    const char *text = options->interval_us ? NULL : setting(options, "JITSCOPE_INTERVAL_US");
    char *end = NULL;
    const unsigned long given = options->interval_us ? options->interval_us : DEFAULT_INTERVAL_US;
    const unsigned long interval = text ? strtoul(text, &end, 10) : given;
    if ((end && *end) || interval < LEAST_INTERVAL_US || interval > MOST_INTERVAL_US)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "%s must be a number of microseconds from %d to %d",
                        text ? "JITSCOPE_INTERVAL_US" : "interval_us", LEAST_INTERVAL_US,
                        MOST_INTERVAL_US);
    *interval_us = (unsigned)interval;
    return JTS_OK;
}

static jts_status set_up_runtime(jts_runtime *runtime, const jts_runtime_options *options,
                                 size_t *created_modules)
{
    const char *features = setting(options, "JITSCOPE");
    JTS_TRY(start_features(NULL, options->features));
    JTS_TRY(start_features(NULL, features));

    /* Even for a simulator: the native machine's fork handlers must come before ours. */
    jts_machine *native = jts_machine_native();
    runtime->machine = options->machine ? options->machine : native;
    runtime->arch = runtime->machine->arch;
    /* Ignored by default, so a host that resets its signals survives the next tick. */
    runtime->signal = options->signal ? options->signal : SIGURG;
    JTS_TRY(choose_interval(options, &runtime->interval_us));
    const char *directory =
        options->directory ? options->directory : setting(options, "JITSCOPE_DIR");
    JTS_TRY(jts_file_absolute(directory ? directory : "", &runtime->directory));

    for (; *created_modules < MODULE_COUNT; ++*created_modules)
        if (modules[*created_modules]->create)
            JTS_TRY(modules[*created_modules]->create(runtime));
    JTS_TRY(enlist_runtime(runtime));
    JTS_TRY(start_features(runtime, options->features));
    return start_features(runtime, features);
}

jts_status jts_runtime_create(const jts_runtime_options *options, jts_runtime **runtime)
{
    static const jts_runtime_options defaults;
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "there is no place for the new runtime");
    *runtime = calloc(1, sizeof **runtime);
    if (!*runtime)
        return JTS_FAIL_MEMORY();
    size_t created_modules = 0;
    const jts_status status =
        set_up_runtime(*runtime, options ? options : &defaults, &created_modules);
    if (status != JTS_OK) {
        (void)free_runtime(*runtime, created_modules);
        *runtime = NULL;
    }
    return status;
}

jts_status jts_runtime_destroy(jts_runtime *runtime)
{
    return runtime ? free_runtime(runtime, MODULE_COUNT) : JTS_OK;
}

jts_status jts_runtime_enable(jts_runtime *runtime, const char *features)
{
    if (!runtime || !features)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the list of features is NULL");
    JTS_TRY(start_features(NULL, features));
    return start_features(runtime, features);
}

jts_machine *jts_runtime_machine(const jts_runtime *runtime)
{
    return runtime->machine;
}

const char *jts_runtime_directory(const jts_runtime *runtime)
{
    return runtime->directory;
}

void jts_runtimes_name_code(const jts_machine *machine, jts_addr address, char *name,
                            size_t capacity)
{
    name[0] = '\0';
    pthread_mutex_lock(&runtimes_lock);
    for (jts_runtime *runtime = runtimes; runtime && !name[0]; runtime = runtime->next)
        if (runtime->machine == machine)
            (void)jts_code_lookup(runtime, address, NULL, name, capacity);
    pthread_mutex_unlock(&runtimes_lock);
}
