/* Gets control back from a driver that crashes, spins, or has to be stopped. See guard.rs. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/time.h>

enum { ESCAPED = -1, TICK_MICROSECONDS = 20000, TICKS_TO_HANG = 25 };

struct guard {
	sigjmp_buf way_back;
	const volatile int *in_host;
	volatile sig_atomic_t ticks;
};

static const int fatal_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP };
static struct sigaction earlier_actions[NSIG];
static __thread struct guard *volatile active;

static void on_fatal_signal(int number)
{
	if (active)
		siglongjmp(active->way_back, number);
	/* Not the driver's doing: it happens again, for whoever handled it before. */
	sigaction(number, &earlier_actions[number], NULL);
	if (number == SIGABRT || number == SIGTRAP)
		raise(number);
}

/* Only the driver's own CPU time counts, so a busy machine cannot cause a false hang. */
static void on_tick(int number)
{
	if (active && !*active->in_host && ++active->ticks == TICKS_TO_HANG)
		siglongjmp(active->way_back, number);
}

void mgm_guard_install(void)
{
	/* SA_NODEFER, since the jump does not restore the signal mask: that would cost a system call. */
	struct sigaction action = { .sa_flags = SA_ONSTACK | SA_NODEFER | SA_RESTART };
	const struct itimerval period = { { 0, TICK_MICROSECONDS }, { 0, TICK_MICROSECONDS } };

	action.sa_handler = on_fatal_signal;
	for (size_t i = 0; i < sizeof fatal_signals / sizeof *fatal_signals; i++)
		sigaction(fatal_signals[i], &action, &earlier_actions[fatal_signals[i]]);
	action.sa_handler = on_tick;
	sigaction(SIGVTALRM, &action, NULL);
	setitimer(ITIMER_VIRTUAL, &period, NULL);
}

int mgm_guard_run(void (*body)(void *), void *argument, const volatile int *in_host)
{
	struct guard guard;
	int ending = sigsetjmp(guard.way_back, 0);

	if (!ending) {
		guard.in_host = in_host;
		guard.ticks = 0;
		active = &guard;
		body(argument);
	}
	active = NULL;
	return ending;
}

void mgm_guard_escape(void)
{
	siglongjmp(active->way_back, ESCAPED);
}

/* Not memcpy: AddressSanitizer would object to the red zones between a driver's variables. */
__attribute__((no_sanitize_address))
void mgm_guard_copy(volatile uint64_t *to, const volatile uint64_t *from, size_t words)
{
	while (words--)
		*to++ = *from++;
}
