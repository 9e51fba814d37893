/* See bytes.h. */
#include "runtime.h"

size_t mgm_within(size_t length, size_t first_size, size_t second_size)
{
	size_t size = first_size < second_size ? first_size : second_size;

	if (length > size)
		mgm_report("memory-misuse", "%zu bytes are used of an object that has %zu", length, size);
	return length;
}

void *mgm_memcpy(void *to, const void *from, size_t length)
{
	mgm_access(from, length, false);
	mgm_access(to, length, true);
	if (to != from && ((size_t)(to - from) < length || (size_t)(from - to) < length) && length <= INT_MAX)
		mgm_report("memory-misuse", "memcpy() is given ranges that overlap");
	return __builtin_memcpy(to, from, length);
}

void *mgm_memmove(void *to, const void *from, size_t length)
{
	mgm_access(from, length, false);
	mgm_access(to, length, true);
	return __builtin_memmove(to, from, length);
}

void *mgm_memset(void *start, int byte, size_t length)
{
	mgm_access(start, length, true);
	return __builtin_memset(start, byte, length);
}

void mgm_memset32(u32 *words, u32 value, size_t count)
{
	mgm_access(words, count * sizeof *words, true);
	while (count--)
		*words++ = value;
}

int mgm_memcmp(const void *a, const void *b, size_t length)
{
	mgm_access(a, length, false);
	mgm_access(b, length, false);
	return __builtin_memcmp(a, b, length);
}

void *mgm_memchr_inv(const void *start, int byte, size_t length)
{
	mgm_access(start, length, false);
	for (const u8 *at = start; length--; at++)
		if (*at != (u8)byte)
			return (void *)at;
	return NULL;
}

ssize_t mgm_strscpy(char *to, const char *from, size_t size)
{
	size_t length = strnlen(from, size), kept = length < size ? length : size - 1;

	if (size)
		((char *)memmove(to, from, kept))[kept] = 0;
	return length < size ? (ssize_t)length : -E2BIG;
}
