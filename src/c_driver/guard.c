/* Gets control back from a driver that crashes, spins, or has to be stopped. See guard.rs. */
#define _GNU_SOURCE
/* A fortified longjmp refuses to leave a coroutine's stack. */
#undef _FORTIFY_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

enum {
	ESCAPED = -1,
	TICK_NANOSECONDS = 10000000,
	TICKS_TO_HANG = 50,
	/* From here on, traps record which lines the call goes round. */
	TICKS_TO_SUSPECT = 40,
	MAX_FRAMES = 32,
};

/* As `Backtrace` in guard.rs. */
struct backtrace {
	size_t length;
	uintptr_t frames[MAX_FRAMES];
};

/* As `Watch` in guard.rs. */
struct watch {
	const volatile int *in_host;
	void (*set_traps)(const void *traps);
	bool (*remove_trap)(const void *traps, uintptr_t address);
	const void *traps;
};

struct call {
	sigjmp_buf way_back;
	const struct watch *watch;
	volatile sig_atomic_t ticks;
	/* The signal whose handler is at work, if one is. */
	volatile sig_atomic_t handling;
};

struct thread {
	timer_t timer;
	bool has_timer;
	/* Where the last call was when a signal ended it. */
	struct backtrace last_place;
	char signal_stack[128 << 10];
};

static const int fatal_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP };
static struct sigaction earlier_actions[NSIG];
static pthread_key_t thread_key;
static bool ignores_spins;
static __thread struct thread *self;
static __thread struct call *volatile active;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument)
{
	struct backtrace *backtrace = argument;
	int is_exact;
	uintptr_t address = _Unwind_GetIPInfo(frame, &is_exact);

	/* A return address may belong to the line after the call. */
	backtrace->frames[backtrace->length++] = address - !is_exact;
	return backtrace->length < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void take_backtrace(struct backtrace *backtrace)
{
	backtrace->length = 0;
	_Unwind_Backtrace(add_frame, backtrace);
}

static void end_call(int number)
{
	active->handling = number;
	take_backtrace(&self->last_place);
	siglongjmp(active->way_back, number);
}

/* A call through a bad pointer leaves nothing to unwind from, so this steps back to the caller. */
static void undo_wild_call(const siginfo_t *info, ucontext_t *context)
{
#ifdef __x86_64__
	greg_t *registers = context->uc_mcontext.gregs;

	if (info->si_signo == SIGSEGV && registers[REG_RIP] == (greg_t)info->si_addr) {
		registers[REG_RIP] = *(greg_t *)registers[REG_RSP] - 1;
		registers[REG_RSP] += sizeof(greg_t);
	}
#else
	(void)info, (void)context;
#endif
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
	if (!active) {
		/* Not the driver's doing: it happens again, for whoever handled it before. */
		sigaction(number, &earlier_actions[number], NULL);
		if (number == SIGABRT || number == SIGTRAP)
			raise(number);
		return;
	}
	/* Reading a wrecked stack can fault too. The frames up to there are kept. */
	if (active->handling)
		siglongjmp(active->way_back, active->handling);
	active->handling = number;
	if (number == SIGILL && active->watch->remove_trap(active->watch->traps, (uintptr_t)info->si_addr)) {
		active->handling = 0;
		return;
	}
	undo_wild_call(info, context);
	end_call(number);
}

/* Only the driver's own CPU time counts, so a busy machine cannot cause a false hang. */
static void on_tick(int number, siginfo_t *info, void *context)
{
	(void)info, (void)context;
	if (!active || *active->watch->in_host || active->handling)
		return;
	if (++active->ticks == TICKS_TO_SUSPECT) {
		active->handling = number;
		active->watch->set_traps(active->watch->traps);
		active->handling = 0;
	} else if (active->ticks == TICKS_TO_HANG) {
		end_call(number);
	}
}

static void leave_thread(void *argument)
{
	struct thread *thread = argument;

	if (thread->has_timer)
		timer_delete(thread->timer);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
	free(thread);
	self = NULL;
}

static void install_handlers(void)
{
	/* SA_NODEFER, since the jump does not restore the signal mask: that would cost a system call. */
	struct sigaction action = { .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART };

	pthread_key_create(&thread_key, leave_thread);
	action.sa_sigaction = on_fatal_signal;
	for (size_t i = 0; i < sizeof fatal_signals / sizeof *fatal_signals; i++)
		sigaction(fatal_signals[i], &action, &earlier_actions[fatal_signals[i]]);
	action.sa_sigaction = on_tick;
	sigaction(SIGVTALRM, &action, NULL);
}

/* Gives this thread a stack for the handlers, and a timer that counts its own CPU time. */
static __attribute__((noinline)) void enter_thread(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const struct itimerspec period = { { 0, TICK_NANOSECONDS }, { 0, TICK_NANOSECONDS } };
	struct sigevent tick = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM };

	pthread_once(&once, install_handlers);
	if (!(self = calloc(1, sizeof *self)))
		abort();
	pthread_setspecific(thread_key, self);
	sigaltstack(&(stack_t){ .ss_sp = self->signal_stack, .ss_size = sizeof self->signal_stack }, NULL);
	tick.sigev_notify_thread_id = syscall(SYS_gettid);
	self->has_timer = !ignores_spins && !timer_create(CLOCK_THREAD_CPUTIME_ID, &tick, &self->timer);
	if (self->has_timer)
		timer_settime(self->timer, 0, &period, NULL);
}

void mgm_guard_ignore_spins(void)
{
	ignores_spins = true;
}

int mgm_guard_run(void (*body)(void *), void *argument, const struct watch *watch)
{
	struct call call;
	int ending;

	if (!self)
		enter_thread();
	ending = sigsetjmp(call.way_back, 0);
	if (!ending) {
		call.watch = watch;
		call.ticks = call.handling = 0;
		self->last_place.length = 0;
		active = &call;
		body(argument);
	}
	active = NULL;
	return ending;
}

const struct backtrace *mgm_guard_last_place(void)
{
	return &self->last_place;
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
