/* What -fsanitize=bounds calls, and exit(). Each leaves a message for the host, and traps. */
#undef snprintf
#undef sprintf
#include <stdint.h>
#include <stdio.h>

/* As gcc and clang lay them out. */
struct type_description { uint16_t kind, info; char name[]; };
struct bad_access {
	const char *file;
	uint32_t line, column;
	const struct type_description *array, *index;
};

__attribute__((visibility("default"))) char mgm_last_words[256];

void __ubsan_handle_out_of_bounds(void *description, void *index)
{
	const struct bad_access *access = description;

	snprintf(mgm_last_words, sizeof mgm_last_words, "index %d is out of bounds for %s",
		 (int)(intptr_t)index, access->array->name);
	__builtin_trap();
}

/* These stand in for the C library's, so that a driver which ends the process is caught in the act. */
static __attribute__((noreturn)) void refuse_to_exit(int status)
{
	snprintf(mgm_last_words, sizeof mgm_last_words, "the driver ends the process, with status %d,", status);
	__builtin_trap();
}

#define STAND_IN_FOR(name) __attribute__((weak, visibility("hidden"))) void name(int status) { refuse_to_exit(status); }
STAND_IN_FOR(exit)
STAND_IN_FOR(_exit)
STAND_IN_FOR(_Exit)
