/* The parsers of text. */
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <xxhash.h>

#include "base/escape.h"
#include "base/glob.h"
#include "base/io.h"
#include "git/ignore/gitignore.h"
#include "journal/changes/pattern.h"
#include "policy/line.h"
#include "policy/load/inifile.h"
#include "policy/load/value.h"
#include "policy/policy.h"
#include "policy/secrets/screen.h"
#include "sandbox/net/proxy.h"
#include "tests/unit/fuzz/fuzz.h"

static struct error err;

static int check_entry(maybe_unused void *context, const struct inifile_entry *entry,
		       maybe_unused struct error *failure)
{
	assert_null(strchr(entry->section, '\n'));
	assert_true(!entry->name || !strchr(entry->value, '\n'));
	return 0;
}

static bool read_ini(struct buffer *input)
{
	return inifile_parse("config", input, check_entry, NULL, &err) == 0;
}

static void an_ini_value_never_spans_lines(maybe_unused void **state)
{
	fuzz_literal(read_ini, "\xef\xbb\xbf# note\r\n[policy]\n  hide = \"a b\" ; why\n"
			       "[profile x]\nallow = '*.test:80'\rmode=scratch");
}

/* The input gets a right checksum, or nothing behind that would ever be tried. */
static bool read_policy(struct buffer *input)
{
	scoped_policy *policy = NULL;
	scoped_policy *again = NULL;
	scoped_buffer sealed = { 0 }, text = { 0 };

	assert_int_equal(buffer_add(&sealed, input->data, input->size), 0);
	assert_int_equal(buffer_printf(&sealed, "end %016" PRIx64 "\n",
				       (uint64_t)XXH3_64bits(input->data, input->size)),
			 0);
	if (policy_import(sealed.data, sealed.size, &policy, &err) < 0)
		return false;
	assert_int_equal(policy_export(policy, &text, &err), 0);
	assert_int_equal(policy_import(text.data, text.size, &again, &err), 0);
	assert_int_equal(policy_route(policy, "/a/.env"), policy_route(again, "/a/.env"));
	return true;
}

static void a_policy_that_is_read_can_be_stored_again(maybe_unused void **state)
{
	const struct policy_option options[] = { { "allow", "a.test:22" }, { "hide", "**/.env" } };
	const char *home = fuzz_directory();
	scoped_policy *policy = NULL;
	scoped_buffer text = { 0 };

	assert_int_equal(setenv("HOME", home, 1) | setenv("XDG_CONFIG_HOME", home, 1), 0);
	assert_int_equal(chdir(home), 0);
	assert_int_equal(policy_create(&(struct policy_request){ home, "/store", options, 2 },
				       &policy, &err),
			 0);
	assert_int_equal(policy_export(policy, &text, &err), 0);
	fuzz(read_policy, text.data, text.size - strlen("end 0123456789abcdef\n"), 500);
}

static bool read_line(struct buffer *input)
{
	const char *fields[3], *again[3];
	scoped_buffer text = { 0 };

	if (line_split(input->data, fields, 3) < 0)
		return false;
	assert_int_equal(line_add(&text, fields, 3), 0);
	buffer_truncate(&text, text.size - 1);
	assert_null(strchr(text.data, '\n'));
	assert_int_equal(line_split(text.data, again, 3), 0);
	for (size_t i = 0; i < 3; i++)
		assert_string_equal(fields[i], again[i]);
	return true;
}

static void a_logged_line_keeps_its_fields(maybe_unused void **state)
{
	fuzz_literal(read_line, "denied\t/a%0Ab%25\t");
}

static bool read_amount(struct buffer *input)
{
	int (*const parsers[])(const char *, uint64_t *,
			       struct error *) = { value_bytes, value_duration_ms, value_count,
						   value_thousandths, NULL };
	bool taken = false;

	for (size_t i = 0; parsers[i]; i++) {
		uint64_t value = 0;

		if (parsers[i](input->data, &value, &err) < 0)
			continue;
		assert_true(value > 0 && !strchr(input->data, '-'));
		taken = true;
	}
	return taken;
}

static void an_amount_is_above_zero(maybe_unused void **state)
{
	fuzz_literal(read_amount, "1.5G");
	fuzz_literal(read_amount, "90s");
}

static bool read_rule(struct buffer *input)
{
	struct net_rule rule, again;

	if (net_rule_parse(input->data, &rule, &err) < 0)
		return false;

	const struct net_rule_text text = net_rule_format(&rule);
	assert_int_equal(net_rule_parse(text.text, &again, &err), 0);
	assert_true(net_rule_covers(&rule, &again) && net_rule_covers(&again, &rule));
	return true;
}

static void a_network_rule_means_what_is_shown(maybe_unused void **state)
{
	fuzz_literal(read_rule, "*.Example.test.:8443");
	fuzz_literal(read_rule, "[2001:db8::/32]:22");
	fuzz_literal(read_rule, "192.0.2.0/24");
}

static bool read_proxy_variable(struct buffer *input)
{
	scoped(proxies_free) struct proxies proxies = { 0 };
	const struct net_target target = { "a.test", .port = 443 };

	assert_int_equal(setenv("https_proxy", input->data, 1) | setenv("no_proxy", input->data, 1),
			 0);
	if (proxies_read_environment(&proxies, &err) < 0)
		return false;

	const struct buffer *header = &proxies.https.authorization;
	(void)proxies_choose(&proxies, &target);
	assert_true(header->size == 0 || strcspn(header->data, "\r\n") == header->size - 2);
	return true;
}

/* The proxy is the other end of a socket pair. */
static bool read_proxy_reply(struct buffer *input)
{
	const struct net_target target = { "a.test", .port = 443 };
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	scoped_fd ours = ends[0];
	scoped_fd theirs = ends[1];
	(void)io_write(theirs, input->data, input->size);
	assert_int_equal(shutdown(theirs, SHUT_WR), 0);
	if (proxy_open_tunnel(&(struct proxy){ 0 }, ours, &target, -1, &err) < 0)
		return false;
	assert_memory_equal(input->data, "HTTP/1.", strlen("HTTP/1."));
	return true;
}

static void a_proxy_gets_one_header_and_must_speak_http(maybe_unused void **state)
{
	static const char *const others[] = { "http_proxy", "HTTP_PROXY", "HTTPS_PROXY",
					      "all_proxy",  "ALL_PROXY",  NULL };

	for (size_t i = 0; others[i]; i++)
		assert_int_equal(unsetenv(others[i]), 0);
	fuzz_literal(read_proxy_variable, "http://me:p%0d%0aw@proxy.test:3128/");
	fuzz_literal(read_proxy_reply, "HTTP/1.1 200 OK\r\nVia: a\r\n\r\ndata");
}

static bool read_glob(struct buffer *input)
{
	if (glob_check(input->data, &err) < 0)
		return false;

	scoped_free struct glob *glob = glob_new(input->data, GLOB_ANY_CASE);
	assert_non_null(glob);
	assert_true(glob_step(glob, glob_start(glob), "a") >> glob->count <= 1);
	return true;
}

static bool read_pattern(struct buffer *input)
{
	scoped(pattern_free) struct pattern pattern = { 0 };

	if (pattern_parse("/no/where", input->data, &pattern, &err) < 0)
		return false;
	assert_true(pattern.path[0] == '/' && !strstr(pattern.path, "/../"));
	return pattern_matches(&pattern, "/no/src/a.c");
}

static bool read_gitignore(struct buffer *input)
{
	struct gitignore *rules = NULL;

	assert_int_equal(gitignore_parse(input, strlen("/w"), NULL, &rules), 0);

	const bool ignored = gitignore_matches(rules, "/w/a/b/c.o", GITIGNORE_FILE);
	gitignore_free(rules);
	return ignored;
}

static void any_glob_can_be_matched(maybe_unused void **state)
{
	fuzz_literal(read_glob, "a/**/[b-d]*/\\?.pem");
	fuzz_literal(read_pattern, ".././src//[a-c]*.c");
	fuzz_literal(read_gitignore, "# c\r\n/a/**/*.[oa]\n!keep\\ \nbuild/\n");
}

static bool sanitize(struct buffer *input)
{
	scoped_buffer out = { 0 };

	assert_true(screen_text(NULL, HOME_INI, input, &out) >= 0);
	return out.size > 0 && strstr(out.data, "mirror.test") && !strstr(out.data, "secret");
}

static void any_package_configuration_can_be_sanitized(maybe_unused void **state)
{
	fuzz_literal(sanitize, "[global]\nindex-url = https://me:secret@mirror.test/simple\n"
			       "//a.test/:_authToken=secret\n# secret\n");
}

static bool escape(struct buffer *input)
{
	scoped_buffer out = { 0 };

	assert_int_equal(escape_content(&out, input->data, input->size), 0);
	assert_int_equal(escape_name(&out, input->data) | escape_line(&out, input->data), 0);
	assert_true(utf8_is_valid(out.data, out.size));
	assert_true(out.size == 0 ||
		    (strcspn(out.data, "\x1b\r\x7f") == out.size && !strstr(out.data, "\xc2\x9b")));
	return utf8_is_valid(input->data, input->size);
}

static void escaped_text_has_no_controls(maybe_unused void **state)
{
	fuzz_literal(escape, "a\x1b[m\r\xc2\x9b \xc3\xa9\xe2\x80\x8b\xf0\x9f\x98\x80\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fuzz_test(an_ini_value_never_spans_lines),
		fuzz_test(a_logged_line_keeps_its_fields),
		fuzz_test(an_amount_is_above_zero),
		fuzz_test(a_network_rule_means_what_is_shown),
		fuzz_test(a_proxy_gets_one_header_and_must_speak_http),
		fuzz_test(any_glob_can_be_matched),
		fuzz_test(any_package_configuration_can_be_sanitized),
		fuzz_test(escaped_text_has_no_controls),
		fuzz_test(a_policy_that_is_read_can_be_stored_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
