/* See hash.h. */
#include "runtime.h"

enum { BLOCK = 12 };
static const u32 LOOKUP3_START = 0xdeadbeef;

/* Each round works on one word and its two neighbours, and the next round moves on by one. */
static void stir(u32 words[3])
{
	static const u8 rotations[] = { 4, 6, 8, 16, 19, 4 };

	for (int round = 0; round < ARRAY_SIZE(rotations); round++) {
		u32 *own = &words[round % 3], *next = &words[(round + 1) % 3], *last = &words[(round + 2) % 3];

		*own = (*own - *last) ^ rol32(*last, rotations[round]);
		*last += *next;
	}
}

static u32 finish(u32 words[3])
{
	static const u8 rotations[] = { 14, 11, 25, 16, 4, 14, 24 };

	for (int round = 0; round < ARRAY_SIZE(rotations); round++) {
		u32 *own = &words[(round + 2) % 3], before = words[(round + 1) % 3];

		*own = (*own ^ before) - rol32(before, rotations[round]);
	}
	return words[2];
}

u32 shim_lookup3(const void *key, size_t length, u32 seed)
{
	u32 start = LOOKUP3_START + length + seed, words[3] = { start, start, start };

	for (; length; key += BLOCK, length -= BLOCK) {
		u32 block[3] = {};

		memcpy(block, key, min_t(size_t, length, BLOCK));
		for (int i = 0; i < 3; i++)
			words[i] += block[i];
		if (length <= BLOCK)
			return finish(words);
		stir(words);
	}
	return start;
}

u32 shim_lookup3_words(u32 a, u32 b, u32 c, int count, u32 seed)
{
	u32 start = LOOKUP3_START + 4 * count + seed;

	return finish((u32[]){ start + a, start + b, start + c });
}

u32 shim_crc_reflected(u32 polynomial, u32 crc, const void *bytes, size_t length)
{
	shim_access(bytes, length, false);
	for (size_t bit = 0; bit < 8 * length; bit++)
		crc = crc >> 1 ^ ((crc ^ ((const u8 *)bytes)[bit / 8] >> bit % 8) & 1 ? polynomial : 0);
	return crc;
}

u32 shim_crc(int bits, u32 polynomial, u32 crc, const void *bytes, size_t length)
{
	shim_access(bytes, length, false);
	for (size_t bit = 0; bit < 8 * length; bit++)
		crc = crc << 1 ^ ((crc >> (bits - 1) ^ ((const u8 *)bytes)[bit / 8] >> (7 - bit % 8)) & 1 ? polynomial : 0);
	return crc;
}

u32 get_random_u32(void)
{
	static u32 drawn;

	return jhash_1word(drawn++, 0);
}

void get_random_bytes(void *to, size_t length)
{
	shim_access(to, length, true);
	while (length--)
		*(u8 *)to++ = get_random_u8();
}
