/* See bytes.h. */
#include "runtime.h"

size_t shim_within(size_t length, size_t first_size, size_t second_size)
{
	size_t size = first_size < second_size ? first_size : second_size;

	if (length > size)
		shim_report("memory-misuse", "%zu bytes are used of an object that has %zu", length, size);
	return length;
}

void *shim_memcpy(void *to, const void *from, size_t length)
{
	shim_access(from, length, false);
	shim_access(to, length, true);
	if (to != from && ((size_t)(to - from) < length || (size_t)(from - to) < length) && length <= INT_MAX)
		shim_report("memory-misuse", "memcpy() is given ranges that overlap");
	return __builtin_memcpy(to, from, length);
}

void *shim_memmove(void *to, const void *from, size_t length)
{
	shim_access(from, length, false);
	shim_access(to, length, true);
	return __builtin_memmove(to, from, length);
}

void *shim_memset(void *start, int byte, size_t length)
{
	shim_access(start, length, true);
	return __builtin_memset(start, byte, length);
}

void shim_memset32(u32 *words, u32 value, size_t count)
{
	shim_access(words, count * sizeof *words, true);
	while (count--)
		*words++ = value;
}

int shim_memcmp(const void *a, const void *b, size_t length)
{
	shim_access(a, length, false);
	shim_access(b, length, false);
	return __builtin_memcmp(a, b, length);
}

void *shim_memchr_inv(const void *start, int byte, size_t length)
{
	shim_access(start, length, false);
	for (const u8 *at = start; length--; at++)
		if (*at != (u8)byte)
			return (void *)at;
	return NULL;
}

ssize_t shim_strscpy(char *to, const char *from, size_t size)
{
	size_t length = strnlen(from, size), kept = length < size ? length : size - 1;

	if (size)
		((char *)memmove(to, from, kept))[kept] = 0;
	return length < size ? (ssize_t)length : -E2BIG;
}
