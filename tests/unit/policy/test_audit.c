#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/audit/reader.h"

struct fixture {
	char dir[sizeof("/tmp/audit-XXXXXX")];
	int dir_fd;
	size_t counts[AUDIT_KINDS];
	uint64_t dropped;
	struct buffer text; /* of all but writes */
};

static int set_up(void **state)
{
	static struct fixture fx;

	fx = (struct fixture){ "/tmp/audit-XXXXXX" };
	fx.dir_fd = mkdtemp(fx.dir) ? open(fx.dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	*state = &fx;
	return fx.dir_fd < 0;
}

static int tear_down(void **state)
{
	struct fixture *fx = *state;

	buffer_free(&fx->text);
	(void)unlinkat(fx->dir_fd, AUDIT_FILE, 0);
	close_fd_at(&fx->dir_fd);
	return rmdir(fx->dir);
}

static int note(void *context, maybe_unused int64_t time_ns, const struct audit_event *event,
		maybe_unused struct error *err)
{
	struct fixture *fx = context;

	fx->counts[event->kind]++;
	if (event->kind == AUDIT_DROPPED)
		fx->dropped += strtoull(event->detail, NULL, 10);
	if (event->kind == AUDIT_WRITE || event->kind == AUDIT_DROPPED)
		return 0;
	return buffer_printf(&fx->text, "%s %s;", audit_kind_name(event->kind), event->target);
}

static void read_all(struct fixture *fx)
{
	struct error err = { 0 };
	uint64_t offset = 0;

	assert_int_equal(audit_read(fx->dir_fd, &offset, note, fx, &err), 0);
}

static void a_flood_is_bounded_and_hides_nothing_else(void **state)
{
	enum {
		FLOOD = 10000
	};
	struct fixture *fx = *state;
	struct error err = { 0 };
	struct audit *audit;
	char path[4096];

	assert_int_equal(audit_open(fx->dir_fd, &audit, &err), 0);
	for (int i = 0; i < FLOOD; i++) {
		(void)snprintf(path, sizeof(path), "/%04000d", i);
		audit_record(audit, &(struct audit_event){ AUDIT_WRITE, path });
	}
	for (int i = 0; i < FLOOD; i++)
		audit_record(audit, &(struct audit_event){ AUDIT_REFUSAL, "/key", "read" });
	audit_record(audit, &(struct audit_event){ AUDIT_GRANT, "/g" });
	audit_close(audit);

	read_all(fx);
	assert_in_range(audit_end(fx->dir_fd), 16 << 20, 17 << 20);
	assert_int_equal(fx->counts[AUDIT_WRITE] + fx->dropped, FLOOD);
	assert_string_equal(fx->text.data, "refusal /key;grant /g;");
}

/* As the first release wrote it, its last line cut short by a crash: never change this text. */
static void format_1_is_read_and_continued(void **state)
{
	static const char format_1[] =
		"scratchfs-audit 1\n"
		"1900000000000000000\trefusal\t/a%0ab\tread\thide /a (default)\n"
		"1900000000000000001\tcomm";
	struct fixture *fx = *state;
	struct error err = { 0 };
	int fd = path_open(fx->dir_fd, AUDIT_FILE, O_WRONLY | O_CREAT, 0600);

	assert_int_equal(io_write(fd, format_1, strlen(format_1)), 0);
	close_fd_at(&fd);
	assert_int_equal(audit_note(fx->dir_fd, &(struct audit_event){ AUDIT_REVOKE, "/g" }, &err),
			 0);
	read_all(fx);
	assert_string_equal(fx->text.data, "refusal /a\nb;revoke /g;");
	assert_int_equal(audit_check(fx->dir_fd, false), 0);
}

static void note_revoke(const struct fixture *fx, const char *path)
{
	const struct audit_event event = { AUDIT_REVOKE, path };

	assert_int_equal(audit_note(fx->dir_fd, &event, &(struct error){ 0 }), 0);
}

static void make_log(const struct fixture *fx, struct buffer *log)
{
	note_revoke(fx, "/a");
	note_revoke(fx, "/%");

	scoped_fd fd = path_open(fx->dir_fd, AUDIT_FILE, O_RDONLY, 0);
	assert_int_equal(io_read_all(fd, SIZE_MAX, log), 0);
}

static void replace_log(struct fixture *fx, const char *text, size_t size)
{
	scoped_fd fd = path_open(fx->dir_fd, AUDIT_FILE, O_WRONLY, 0);

	assert_int_equal(io_write(fd, text, size), 0);
	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	fx->dropped = 0;
	buffer_truncate(&fx->text, 0);
}

static void any_changed_byte_of_an_event_is_found(void **state)
{
	struct fixture *fx = *state;
	scoped_buffer log = { 0 };

	make_log(fx, &log);
	for (size_t at = sizeof(AUDIT_HEADING); at < log.size; at++, log.data[at - 1]++)
		for (unsigned step = 1; step <= UINT8_MAX; step++) {
			log.data[at]++;
			replace_log(fx, log.data, log.size);
			assert_true(audit_check(fx->dir_fd, false) > 0);
			note_revoke(fx, "/later");
			assert_true(audit_check(fx->dir_fd, true) > 0);
			assert_int_equal(audit_check(fx->dir_fd, false), 0);
			read_all(fx);
			assert_true(fx->dropped > 0);
			assert_non_null(strstr(fx->text.data, "revoke /later;"));
		}
}

static void a_log_that_was_cut_short_is_not_damaged(void **state)
{
	struct fixture *fx = *state;
	scoped_buffer log = { 0 };

	make_log(fx, &log);
	for (size_t size = 0; size <= log.size; size++) {
		replace_log(fx, log.data, size);
		assert_int_equal(audit_check(fx->dir_fd, false), 0);
		note_revoke(fx, "/later");
		assert_int_equal(audit_check(fx->dir_fd, false), 0);
		read_all(fx);
		assert_int_equal(fx->dropped, 0);
		assert_non_null(strstr(fx->text.data, "revoke /later;"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_flood_is_bounded_and_hides_nothing_else, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(format_1_is_read_and_continued, set_up, tear_down),
		cmocka_unit_test_setup_teardown(any_changed_byte_of_an_event_is_found, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_log_that_was_cut_short_is_not_damaged, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
