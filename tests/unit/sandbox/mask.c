/* KY3: however a server cuts up what it sends, no secret is passed on, and nothing else changes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "sandbox/secrets/frames.h"

#define KEY "sk-sk-sk-0123"
#define MASKED "*************"
#define ROUNDS 2000

/* Texts that are full of the key's beginnings, and what must become of them. */
static void make_text(unsigned *seed, struct buffer *text, struct buffer *wanted)
{
	for (int left = 1 + rand_r(seed) % 8; left > 0; left--) {
		const size_t length = strnlen(KEY, (size_t)rand_r(seed) % 20);
		const char *filler = (const char *[]){ "", "", "x", "\n" }[rand_r(seed) % 4];

		assert_int_equal(buffer_printf(text, "%.*s%s", (int)length, KEY, filler), 0);
		assert_int_equal(buffer_printf(wanted, "%.*s%s", (int)length,
					       length == strlen(KEY) ? MASKED : KEY, filler),
				 0);
	}
}

static void stream_is_masked_wherever_it_is_cut(void **state)
{
	scoped(mask_free) struct mask mask = { 0 };
	unsigned seed = 1;

	(void)state;
	assert_int_equal(mask_add(&mask, KEY), 0);
	for (int round = 0; round < ROUNDS; round++) {
		scoped_buffer text = { 0 }, wanted = { 0 }, pending = { 0 }, sent = { 0 };

		make_text(&seed, &text, &wanted);
		for (size_t at = 0, size; at < text.size; at += size) {
			size = 1 + (size_t)rand_r(&seed) % (text.size - at);
			assert_int_equal(buffer_add(&pending, text.data + at, size), 0);

			const size_t count = mask_release(&mask, &pending);
			assert_int_equal(buffer_add(&sent, pending.data, count), 0);
			mask_drop(&pending, count);
			assert_true(text.data[at + size - 1] != '\n' || pending.size == 0);
		}
		assert_int_equal(buffer_add_string(&sent, pending.data ?: ""), 0);
		assert_string_equal(sent.data, wanted.data);
	}
}

static size_t count_released(const char *text)
{
	scoped(mask_free) struct mask mask = { 0 };
	scoped_buffer pending = { 0 };

	assert_int_equal(mask_add(&mask, "key-0123456789"), 0);
	assert_int_equal(buffer_add_string(&pending, text), 0);
	return mask_release(&mask, &pending);
}

static void holding_back_confirms_no_guess(void **state)
{
	(void)state;
	assert_int_equal(count_released("is key-012"), 3);
	assert_int_equal(count_released("is key-777"), 3);
	assert_int_equal(count_released("is not-012"), 10);
}

static void frames_keep_their_length_in_each_encoding(void **state)
{
	static const struct {
		uint8_t header[10];
		size_t header_size, size;
	} samples[] = {
		{ { 0x82, 125 }, 2, 125 },
		{ { 0x82, 126, 0, 126 }, 4, 126 },
		{ { 0x82, 126, 255, 255 }, 4, 65535 },
		{ { 0x82, 127, [7] = 1 }, 10, 65536 },
	};
	scoped(mask_free) struct mask mask = { 0 };
	scoped(frames_free) struct frames frames = { 0 };
	scoped_buffer input = { 0 }, wanted = { 0 }, output = { 0 };

	(void)state;
	assert_int_equal(mask_add(&mask, KEY), 0);
	for (size_t i = 0; i < sizeof(samples) / sizeof(*samples); i++) {
		assert_int_equal(buffer_add(&input, samples[i].header, samples[i].header_size), 0);
		assert_int_equal(buffer_add(&wanted, samples[i].header, samples[i].header_size), 0);
		assert_int_equal(buffer_printf(&input, "%*s", (int)samples[i].size, KEY), 0);
		assert_int_equal(buffer_printf(&wanted, "%*s", (int)samples[i].size, MASKED), 0);
	}
	for (size_t i = 0; i < input.size; i++)
		assert_int_equal(frames_mask(&frames, &mask, input.data + i, 1, &output), 0);
	assert_true(buffer_equal(&output, &wanted));
}

static int take_frame(const char *bytes, size_t size)
{
	scoped(frames_free) struct frames frames = { 0 };
	scoped_buffer output = { 0 };

	return frames_mask(&frames, &(struct mask){ 0 }, bytes, size, &output);
}

static void frame_that_cannot_be_searched_is_refused(void **state)
{
	(void)state;
	assert_int_equal(take_frame("\x81\x01z", 3), 0);
	assert_int_equal(take_frame("\xc1\x01z", 3), -EBADMSG);
	assert_int_equal(take_frame("\x81\x81z", 3), -EBADMSG);
	assert_int_equal(take_frame("\x81\x7f\xff\xff\xff\xff\xff\xff\xff\xff", 10), -EMSGSIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stream_is_masked_wherever_it_is_cut),
		cmocka_unit_test(holding_back_confirms_no_guess),
		cmocka_unit_test(frames_keep_their_length_in_each_encoding),
		cmocka_unit_test(frame_that_cannot_be_searched_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
