/* What crosses between processes arrives whole, and what is malformed is refused. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/io.h"
#include "sandbox/common/packet.h"
#include "sandbox/common/request.h"

static int write_sample(void)
{
	char name[] = "name", empty[] = "", variable[] = "A=b";
	const struct command command = { (char *[]){ name, empty, NULL },
					 (char *[]){ variable, NULL }, "/dir" };
	struct request_settings settings = { 0 };
	struct error err = { 0 };
	int fd = -1;

	assert_int_equal(request_write(&settings, &command, &fd, &err), 0);
	return fd;
}

static int read_again(int fd)
{
	scoped(request_free) struct request request = { 0 };
	struct error err = { 0 };

	(void)lseek(fd, 0, SEEK_SET);
	return request_read(fd, &request, &err);
}

static void request_arrives_whole(void **state)
{
	scoped(request_free) struct request request = { 0 };
	scoped_fd fd = write_sample();
	struct error err = { 0 };

	(void)state;
	assert_int_equal(request_read(fd, &request, &err), 0);
	assert_string_equal(request.command.directory, "/dir");
	assert_string_equal(request.command.argv[0], "name");
	assert_string_equal(request.command.argv[1], "");
	assert_null(request.command.argv[2]);
	assert_string_equal(request.command.envp[0], "A=b");
	assert_null(request.command.envp[1]);
}

static void request_cut_short_is_refused(void **state)
{
	scoped_fd fd = write_sample();

	(void)state;
	for (off_t size = lseek(fd, 0, SEEK_END); size-- > 0;) {
		assert_int_equal(ftruncate(fd, size), 0);
		assert_true(read_again(fd) < 0);
	}
}

static void overwrite(int fd, size_t offset, uint32_t value)
{
	assert_int_equal(io_write_at(fd, &value, sizeof(value), offset), 0);
}

static void request_with_a_false_count_or_version_is_refused(void **state)
{
	scoped_fd fd = write_sample();

	(void)state;
	overwrite(fd, offsetof(struct request_settings, argument_count), UINT32_MAX);
	assert_int_equal(read_again(fd), -EBADMSG);
	overwrite(fd, offsetof(struct request_settings, version), REQUEST_VERSION + 1);
	assert_int_equal(read_again(fd), -EPROTONOSUPPORT);
}

/* A change to any of these needs a new REQUEST_VERSION. */
static void version_2_keeps_its_layout(void **state)
{
	(void)state;
	assert_int_equal(REQUEST_VERSION, 2);
	assert_int_equal(offsetof(struct request_settings, limits), 40);
	assert_int_equal(offsetof(struct request_settings, modes), 296);
	assert_int_equal(offsetof(struct packet, text), 16);
	assert_int_equal(PACKET_START, 11);
	assert_int_equal(PACKET_EXITED, 19);
}

static void failure_outlives_its_sender(void **state)
{
	struct error sent = { .cause = "some_cause" }, received = { 0 };
	scoped_fd one = -1;
	scoped_fd other = -1;

	(void)state;
	assert_int_equal(packet_pair(&one, &other), 0);
	assert_int_equal(packet_send(other, (struct outgoing){ PACKET_FINISH }), 0);
	assert_int_equal(packet_answer(one, error_set(&sent, EROFS, "no %d", 1), -1, &sent), 0);
	close_fd_at(&one);

	assert_int_equal(packet_await_done(other, "the peer", NULL, &received), -EROFS);
	assert_string_equal(received.message, "no 1");
	assert_string_equal(received.cause, "some_cause");
	assert_int_equal(packet_await_done(other, "the peer", NULL, &received), -EPIPE);
}

static void malformed_packet_is_refused(void **state)
{
	char bytes[2 * sizeof(struct packet)];
	scoped_packet(packet);
	scoped_fd one = -1;
	scoped_fd other = -1;

	(void)state;
	memset(bytes, 'x', sizeof(bytes));
	assert_int_equal(packet_pair(&one, &other), 0);
	assert_int_equal(io_write(one, bytes, 3), 0);
	assert_int_equal(packet_receive(other, 0, &packet), -EBADMSG);
	assert_int_equal(io_write(one, bytes, 100), 0);
	assert_int_equal(packet_receive(other, 0, &packet), -EBADMSG);
	assert_int_equal(io_write(one, bytes, sizeof(bytes)), 0);
	assert_int_equal(packet_receive(other, 0, &packet), -EMSGSIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(request_arrives_whole),
		cmocka_unit_test(request_cut_short_is_refused),
		cmocka_unit_test(request_with_a_false_count_or_version_is_refused),
		cmocka_unit_test(version_2_keeps_its_layout),
		cmocka_unit_test(failure_outlives_its_sender),
		cmocka_unit_test(malformed_packet_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
