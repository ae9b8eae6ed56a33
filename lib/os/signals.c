#include "os/signals.h"

#include "arch/x86/qemu.h"
#include "base/error.h"
#include "base/util.h"
#include "os/system.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The host's own handlers may run on it too. Pages that are never touched cost nothing. */
enum { SIGNAL_STACK_BYTES = 512 << 10 };

/* In si_errno while the host's handler runs, in case it chains back to ours. */
enum { SIGNAL_FORWARDED = 0x6a7473 };

typedef struct shared_signal {
    /* Two, so that one can be replaced while a late signal still reads the other. */
    struct sigaction host_actions[2];
    atomic_uint current;
    unsigned users;
} shared_signal;

static pthread_mutex_t shared_signals_lock = PTHREAD_MUTEX_INITIALIZER;
static shared_signal shared_signals[NSIG];
static _Atomic jts_signal_handler shared_signal_handler;
static _Thread_local char *own_signal_stack;

static bool action_has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static const struct sigaction *host_action(int number)
{
    shared_signal *shared = &shared_signals[number];
    return &shared->host_actions[atomic_load(&shared->current)];
}

static void set_host_action(int number, const struct sigaction *action)
{
    shared_signal *shared = &shared_signals[number];
    const unsigned spare = !atomic_load(&shared->current);
    shared->host_actions[spare] = *action;
    atomic_store(&shared->current, spare);
}

/* With the mask that the kernel would have given it. */
__attribute__((noinline)) static void forward_signal(const struct sigaction *host, int number,
                                                     siginfo_t *info, ucontext_t *context)
{
    sigset_t mask = host->sa_mask;
    for (int other = 1; other < NSIG; other++)
        if (sigismember(&context->uc_sigmask, other) == 1)
            sigaddset(&mask, other);
    if (!((unsigned)host->sa_flags & SA_NODEFER))
        sigaddset(&mask, number);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    info->si_errno = SIGNAL_FORWARDED;
    if (host->sa_flags & SA_SIGINFO)
        host->sa_sigaction(number, info, context);
    else
        host->sa_handler(number);
}

JTS_CALLED_BY_HANDLERS static void on_shared_signal(int number, siginfo_t *info, void *argument)
{
    if (info->si_errno == SIGNAL_FORWARDED)
        return;
    const int saved_errno = errno;
    ucontext_t *context = argument;
    const struct sigaction *host = host_action(number);
    const size_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;
    const bool sent = info->si_code == SI_TKILL || info->si_code == SI_USER;
    const jts_signal signal = {.number = number,
                               .context = context,
                               .stack_room = room < context->uc_stack.ss_size ? room : SIZE_MAX,
                               .timer = info->si_code == SI_TIMER ? info->si_value.sival_ptr : NULL,
                               .descriptor = info->si_code == POLL_IN ? info->si_fd : -1,
                               .request = sent && !action_has_handler(host)};
    const bool ours = atomic_load_explicit(&shared_signal_handler, memory_order_relaxed)(&signal);
    errno = saved_errno;
    if (!ours && action_has_handler(host))
        forward_signal(host, number, info, context);
    jts_host_mend_context(context);
}

static bool is_fault_signal(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGSYS;
}

static bool install_shared_handler(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action))
        return false;
    if (action.sa_sigaction == on_shared_signal)
        return true;
    set_host_action(number, &action);

    /* No handler of the host's may jump out of ours, or wait inside it. */
    action = (struct sigaction){.sa_sigaction = on_shared_signal,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    for (int other = 1; other < NSIG; other++)
        if (!is_fault_signal(other))
            sigaddset(&action.sa_mask, other);
    return !sigaction(number, &action, NULL);
}

jts_status jts_signal_acquire(int number, jts_signal_handler handler)
{
    if (number <= 0 || number >= NSIG || is_fault_signal(number))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "signal %d cannot be used for sampling", number);
    pthread_mutex_lock(&shared_signals_lock);
    atomic_store(&shared_signal_handler, handler);
    const jts_status status = install_shared_handler(number)
                                  ? JTS_OK
                                  : JTS_FAIL_SYSTEM("cannot handle signal %d", number);
    shared_signals[number].users += status == JTS_OK;
    pthread_mutex_unlock(&shared_signals_lock);
    return status;
}

/* Where the host had the default action, ours stays. A late signal could end the process, and under
 * qemu even one that is ignored can, if it arrives while the action changes. */
void jts_signal_release(int number)
{
    pthread_mutex_lock(&shared_signals_lock);
    const struct sigaction *host = host_action(number);
    struct sigaction present;
    if (!--shared_signals[number].users && host->sa_handler != SIG_DFL &&
        !sigaction(number, NULL, &present) && present.sa_sigaction == on_shared_signal) {
        sigaction(number, host, NULL);
        set_host_action(number, &(struct sigaction){.sa_handler = SIG_DFL});
    }
    pthread_mutex_unlock(&shared_signals_lock);
}

void jts_signal_forked(void)
{
    pthread_mutex_init(&shared_signals_lock, NULL);
}

static void free_signal_stack(void)
{
    jts_os_unmap(own_signal_stack, SIGNAL_STACK_BYTES);
    own_signal_stack = NULL;
}

jts_status jts_signal_stack_install(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) || !(stack.ss_flags & SS_DISABLE))
        return JTS_OK;
    if (!own_signal_stack && !(own_signal_stack = jts_os_map(SIGNAL_STACK_BYTES)))
        return JTS_FAIL_MEMORY();
    const size_t guard = jts_os_page_size();
    stack = (stack_t){.ss_sp = own_signal_stack + guard, .ss_size = SIGNAL_STACK_BYTES - guard};
    if (!mprotect(own_signal_stack, guard, PROT_NONE) && !sigaltstack(&stack, NULL))
        return JTS_OK;
    const jts_status status = JTS_FAIL_SYSTEM("cannot set up a signal stack");
    free_signal_stack();
    return status;
}

void jts_signal_stack_remove(bool thread_exits)
{
    stack_t stack;
    if (!own_signal_stack || sigaltstack(NULL, &stack))
        return;
    const bool installed = stack.ss_sp == own_signal_stack + jts_os_page_size();
    /* A host that has replaced it may yet put it back. */
    if (installed ? sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0 : !thread_exits)
        return;
    free_signal_stack();
}
