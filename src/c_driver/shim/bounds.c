/* What -fsanitize=bounds calls. It leaves a message for the host, and traps. */
#undef snprintf
#undef sprintf
#include <stdint.h>
#include <stdio.h>
#include <string.h>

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
	const char *slash = strrchr(access->file, '/');

	snprintf(mgm_last_words, sizeof mgm_last_words, "index %d is out of bounds for %s at %s:%u",
		 (int)(intptr_t)index, access->array->name, slash ? slash + 1 : access->file, access->line);
	__builtin_trap();
}
