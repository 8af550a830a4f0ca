/* The parsers of binary forms. The store, the journal and packets are fuzzed in their tests. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/io.h"
#include "git/format/index.h"
#include "overlay/tree/acl.h"
#include "sandbox/common/request.h"
#include "session/control/control.h"
#include "tests/unit/fuzz/fuzz.h"

static bool read_xattrs(struct buffer *input)
{
	scoped_buffer inherited = { 0 };
	struct xattr xattr;
	mode_t mode = S_IFDIR | 0777;
	size_t at = 0;

	while (xattrs_next(input, &at, &xattr)) {
		assert_true(xattr.value + xattr.size <= input->data + input->size);
		acl_set_mode(&xattr, acl_to_mode(&xattr, mode));
		(void)acl_is_plain(&xattr);
	}

	const bool whole = at == input->size;
	(void)acl_inherit(input, 022, &mode, &inherited);
	assert_true(S_ISDIR(mode));
	(void)acl_renumber(input, (struct acl_ids){ 5, 5 }, (struct acl_ids){ 0, 0 });
	return whole;
}

static void attributes_and_acls_stay_within_their_set(maybe_unused void **state)
{
	static const char acl[] = "\2\0\0\0"
				  "\1\0\7\0\xff\xff\xff\xff\2\0\6\0\5\0\0\0\4\0\5\0\xff\xff\xff\xff"
				  "\x10\0\7\0\xff\xff\xff\xff\x20\0\0\0\xff\xff\xff\xff";
	scoped_buffer set = { 0 };

	assert_int_equal(xattrs_set(&set, XATTR_ACL_DEFAULT, acl, sizeof(acl) - 1), 0);
	assert_int_equal(xattrs_set(&set, "user.a", "b", 1), 0);
	fuzz(read_xattrs, set.data, set.size, 3000);
}

static bool read_request(struct buffer *input)
{
	scoped(request_free) struct request request = { 0 };
	scoped_fd fd = fuzz_file(input);
	size_t count = 0;

	if (request_read(fd, &request, &(struct error){ 0 }) < 0)
		return false;
	while (request.command.argv[count])
		assert_true(strlen(request.command.argv[count++]) < input->size);
	assert_int_equal(count, request.settings.argument_count);
	return true;
}

static void a_request_has_the_arguments_that_it_counts(maybe_unused void **state)
{
	char name[] = "name", variable[] = "A=b";
	const struct command command = { (char *[]){ name, name, NULL },
					 (char *[]){ variable, NULL }, "/dir" };
	struct request_settings settings = { 0 };
	scoped_buffer bytes = { 0 };
	scoped_fd fd = -1;

	assert_int_equal(request_write(&settings, &command, &fd, &(struct error){ 0 }), 0);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(io_read_all(fd, SIZE_MAX / 2, &bytes), 0);
	fuzz(read_request, bytes.data, bytes.size, 3000);
}

static bool read_record(struct buffer *input)
{
	const struct fields fields = { *input };

	for (struct field field = { 0 }; fields_next(&fields, "name", &field);)
		assert_true(field.value + field.size < input->data + input->size &&
			    field.value[field.size] == '\0');
	(void)fields_number(&fields, "size");
	return fields_are_valid(&fields);
}

static void a_records_values_end_within_it(maybe_unused void **state)
{
	fuzz_literal(read_record, "name 3\na\nb\0\nsize 2\n42\0\nname 0\n\0\n");
}

static bool read_message(struct buffer *input)
{
	scoped_message reply = { 0 };
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	scoped_fd ours = ends[0];
	assert_int_equal(fcntl(ends[1], F_SETFL, O_NONBLOCK), 0);
	(void)io_write(ends[1], input->data, input->size);
	assert_int_equal(close(ends[1]), 0);
	if (message_receive_reply(ours, &reply, &(struct error){ 0 }) < 0)
		return false;
	assert_true(fields_are_valid(&reply.fields) && reply.fields.bytes.size < input->size);
	return true;
}

static void a_message_is_whole_or_refused(maybe_unused void **state)
{
	fuzz_literal(read_message, "SFSC\2\0\0\0\x15\0\0\0errno 1\n0\0\nhint 1\nx\0\n");
}

static bool read_base64(struct buffer *input)
{
	scoped_buffer data = { 0 }, text = { 0 }, again = { 0 };

	if (base64_decode(&data, input->data) < 0)
		return false;
	assert_int_equal(base64_encode(&text, data.data, data.size), 0);
	assert_int_equal(base64_decode(&again, text.data ?: ""), 0);
	assert_true(text.size == strlen(input->data) && buffer_equal(&data, &again));
	return true;
}

static void base64_loses_nothing(maybe_unused void **state)
{
	fuzz_literal(read_base64, "L2NhZuk+/w==");
}

static int give_input(void *context, const char *name, struct buffer *content)
{
	const struct buffer *input = context;

	return strcmp(name, "index") != 0 ? -ENOENT : buffer_add(content, input->data, input->size);
}

static bool read_index(struct buffer *input)
{
	scoped_index index = { 0 };

	if (index_load(&(struct git_reader){ give_input, input }, "index", &index) < 0)
		return false;
	for (size_t i = 0; i < index.count; i++)
		assert_non_null(index_find(&index, index_path(&index, &index.entries[i])));
	return true;
}

/* Times, device and inode; the mode; owner, group and size; the object's name. */
#define ENTRY                      \
	"ctime...mtime...dev.ino." \
	"\0\0\x81\xa4"             \
	"uid.gid.size"             \
	"an object's name...."

static void an_index_that_is_read_is_in_order(maybe_unused void **state)
{
	fuzz_literal(read_index, "DIRC\0\0\0\4\0\0\0\2" ENTRY "\0\3\0a/b\0" ENTRY "\0\3\1c\0"
				 "TREE\0\0\0\1x"
				 "a checksum..........");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fuzz_test(attributes_and_acls_stay_within_their_set),
		fuzz_test(a_request_has_the_arguments_that_it_counts),
		fuzz_test(a_records_values_end_within_it),
		fuzz_test(a_message_is_whole_or_refused),
		fuzz_test(base64_loses_nothing),
		fuzz_test(an_index_that_is_read_is_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
