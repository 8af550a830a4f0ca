#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "session/control/control.h"

static const char awkward[] = "a\0\nkey 3\nxyz\0\n\xff";

static void fill(struct fields *fields)
{
	fields_add_bytes(fields, "bytes", awkward, sizeof(awkward));
	fields_add_string(fields, "item", "");
	fields_add_decimal(fields, "number", UINT64_MAX);
	fields_add_string(fields, "item", "second");
}

static void values_come_back_as_they_were(maybe_unused void **state)
{
	scoped_fields fields = { 0 };
	struct field field = { 0 };

	fill(&fields);
	assert_true(fields_are_valid(&fields));
	assert_true(fields_number(&fields, "number") == UINT64_MAX);
	assert_null(fields_string(&fields, "key"));
	assert_null(fields_string(&fields, "byte"));

	assert_true(fields_next(&fields, "bytes", &field));
	assert_int_equal(field.size, sizeof(awkward));
	assert_memory_equal(field.value, awkward, sizeof(awkward));
	assert_true(fields_next(&fields, "item", &field));
	assert_string_equal(field.value, "");
	assert_true(fields_next(&fields, "item", &field));
	assert_string_equal(field.value, "second");
	assert_false(fields_next(&fields, "item", &field));
}

static void a_cut_record_is_valid_only_between_fields(maybe_unused void **state)
{
	scoped_fields fields = { 0 };
	size_t valid = 0;

	fill(&fields);
	while (fields.bytes.size > 0) {
		buffer_truncate(&fields.bytes, fields.bytes.size - 1);
		valid += fields_are_valid(&fields);
	}
	assert_int_equal(valid, 4);
}

static void no_damage_gives_a_value_outside_the_record(maybe_unused void **state)
{
	scoped_fields fields = { 0 };

	fill(&fields);
	for (size_t at = 0; at < fields.bytes.size; at++) {
		const char intact = fields.bytes.data[at];

		for (int byte = 0; byte < 256; byte++) {
			fields.bytes.data[at] = (char)byte;
			for (struct field field = { 0 }; fields_next(&fields, "item", &field);) {
				assert_true(field.next <= fields.bytes.size);
				assert_int_equal(field.value[field.size], '\0');
			}
		}
		fields.bytes.data[at] = intact;
	}
}

struct sender {
	int fd, result;
	struct message message;
};

static void *send_message(void *context)
{
	struct sender *sender = context;

	sender->result = message_send(sender->fd, &sender->message, &(struct error){ 0 });
	return NULL;
}

static void a_large_message_arrives_with_its_descriptors(maybe_unused void **state)
{
	const size_t size = (size_t)5 << 20;
	scoped_message received = { 0 };
	struct sender sender = { 0 };
	struct error err = { 0 };
	pthread_t thread;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	sender.fd = ends[0];
	for (uint64_t i = 0; sender.message.fields.bytes.size < size; i++)
		fields_add_decimal(&sender.message.fields, "n", i);
	message_add_fd(&sender.message, ends[0]);

	assert_int_equal(pthread_create(&thread, NULL, send_message, &sender), 0);
	assert_int_equal(message_receive(ends[1], &received, &err), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_int_equal(sender.result, 0);
	assert_int_equal(received.fields.bytes.size, sender.message.fields.bytes.size);
	assert_memory_equal(received.fields.bytes.data, sender.message.fields.bytes.data, size);
	assert_int_equal(received.fd_count, 1);
	assert_int_equal(fcntl(received.fds[0], F_GETFD), FD_CLOEXEC);

	message_free(&sender.message);
	close_fd_at(&ends[0]);
	close_fd_at(&ends[1]);
}

static void a_failure_arrives_with_its_hint(maybe_unused void **state)
{
	struct error sent = { .code = ENOSPC, .message = "full", .cause = "disk_full" },
		     err = { 0 };
	struct message reply = { 0 };
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	assert_int_equal(message_send_error(ends[0], &sent), 0);
	close_fd_at(&ends[0]);

	assert_int_equal(message_receive_reply(ends[1], &reply, &err), -ENOSPC);
	message_free(&reply);
	assert_string_equal(err.message, "full");
	assert_string_equal(err.cause, "disk_full");
	assert_int_equal(message_receive_reply(ends[1], &reply, &err), -ECONNRESET);
	close_fd_at(&ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_come_back_as_they_were),
		cmocka_unit_test(a_cut_record_is_valid_only_between_fields),
		cmocka_unit_test(no_damage_gives_a_value_outside_the_record),
		cmocka_unit_test(a_large_message_arrives_with_its_descriptors),
		cmocka_unit_test(a_failure_arrives_with_its_hint),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
