/* The parsers of what the host supplies: the command line, its mounts, its configuration. */
#include <fcntl.h>
#include <netdb.h>
#include <string.h>

#include "base/io.h"
#include "base/mountinfo.h"
#include "base/path.h"
#include "git/format/host.h"
#include "policy/load/resolve.h"
#include "policy/secrets/registries.h"
#include "policy/secrets/secret.h"
#include "tests/unit/fuzz/fuzz.h"
#include "tools/cli/parse.h"

static struct error err;

/* ---- The command line ---- */

struct options {
	bool force;
	const char *output;
	struct cli_list excludes;
};

static const struct cli_command command = {
	.name = "try",
	.operands = "PATH [PATH]",
	.operands_min = 1,
	.operands_max = 2,
	.flags =
		(const struct cli_flag[]){
			{ "force", 'f', CLI_BOOL, offsetof(struct options, force) },
			{ "output", 'o', CLI_STRING, offsetof(struct options, output), "FILE" },
			{ "exclude", 0, CLI_LIST, offsetof(struct options, excludes), "GLOB" },
			{ "hide", 0, CLI_SETTING, 0, "PATH" },
			{ 0 },
		},
	.options_size = sizeof(struct options),
};

/* The words are separated by NULs. */
static bool read_command_line(struct buffer *input)
{
	scoped(invocation_free) struct invocation call = { &command };
	scoped_free char **argv = calloc(input->size + 2, sizeof(*argv));
	int argc = 0;

	for (size_t at = 0; at <= input->size; at += strlen(input->data + at) + 1)
		argv[argc++] = input->data + at;
	assert_in_range(cli_find_command_word(argc, argv), 1, argc);
	if (cli_parse(&call, argc, argv, &err) < 0) {
		assert_int_equal(err.code, EINVAL);
		return false;
	}

	const struct options *options = call.options;
	assert_true(call.help || (call.args.operand_count >= 1 && call.args.operand_count <= 2));
	assert_null(call.args.operands[call.args.operand_count]);
	assert_true(!options->output || options->output[0]);
	return true;
}

static void a_command_line_is_taken_or_called_a_mistake(maybe_unused void **state)
{
	fuzz_literal(read_command_line,
		     "try\0-qsname\0--exclude=*.o\0one\0-fo\0file\0--hide\0.env\0"
		     "--json\0--\0-two");
}

/* ---- Mounts ---- */

static bool read_mounts(struct buffer *input)
{
	scoped_mountinfo mounts = { 0 };

	assert_int_equal(buffer_add(&mounts.text, input->data, input->size), 0);
	if (mountinfo_parse(&mounts) < 0)
		return false;
	for (size_t i = 0; i < mounts.count; i++) {
		const struct mount_entry *mount = &mounts.entries[i];

		assert_true(strlen(mount->root) + strlen(mount->point) + strlen(mount->type) +
				    strlen(mount->source) + strlen(mount->super_options) <
			    input->size);
		assert_non_null(mountinfo_find(&mounts, mount->id));
	}
	return true;
}

static void a_mounts_fields_lie_within_its_line(maybe_unused void **state)
{
	fuzz_literal(read_mounts,
		     "21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
		     "40 21 0:35 /a\\134b /a\\040view ro - fuse.x id:y ro,user_id=7\n");
}

/* ---- Configuration ---- */

static void put_file(const char *name, const struct buffer *content)
{
	scoped_fd dir_fd = open(fuzz_directory(), O_PATH | O_CLOEXEC);
	scoped_fd fd = path_open(dir_fd, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(io_write(fd, content->data, content->size), 0);
}

/* Linked in place of getaddrinfo(), so that no made-up name is looked up. */
int resolve_nothing(const char *name, const char *service, const struct addrinfo *hints,
		    struct addrinfo **ret) __asm__("__wrap_getaddrinfo");

int resolve_nothing(maybe_unused const char *name, maybe_unused const char *service,
		    maybe_unused const struct addrinfo *hints, maybe_unused struct addrinfo **ret)
{
	return EAI_NONAME;
}

/* A URL opens one host, never a pattern or a range. */
static bool read_managers_files(struct buffer *input)
{
	scoped_settings list = { 0 };
	bool found = false;

	put_file(".npmrc", input);
	put_file(".yarnrc.yml", input);
	put_file(".gemrc", input);
	assert_int_equal(registries_allow("/workspace", &list, &err), 0);
	settings_each(&list, setting) {
		const char *host = setting->key == KEY_SECRET ? strchr(setting->value, '@') + 1
							      : setting->value;

		assert_null(strpbrk(host, "*/@ "));
		found |= strcmp(setting->value, "mirror.test:8443") == 0;
	}
	return found;
}

static void a_registry_is_one_host(maybe_unused void **state)
{
	assert_int_equal(setenv("HOME", fuzz_directory(), 1), 0);
	assert_int_equal(unsetenv("NPM_CONFIG_USERCONFIG"), 0);
	fuzz_literal_few(read_managers_files,
			 "; note\r\n@a:registry = \"https://me:pw@mirror.test:8443/npm\"\n"
			 "npmRegistryServer: 'http://[::1]:81/'\n:sources:\n- http://10.0.0.1/x\n");
}

static bool read_variable(struct buffer *input)
{
	scoped_buffer expanded = { 0 };

	if (resolve_variable(input->data, &expanded, &err) < 0)
		return false;
	assert_true(input->data[0] == '$' || strcmp(expanded.data ?: "", input->data) == 0);
	return true;
}

static void only_a_leading_variable_is_replaced(maybe_unused void **state)
{
	fuzz_literal(read_variable, "${SCRATCHFS_UNSET:-~/.config}/pip/$HOME");
}

/* The variable's value is known to be secret wherever it stands. */
static bool redact(struct buffer *input)
{
	scoped_buffer out = { 0 };

	assert_int_equal(secret_redact(&out, input->data), 0);
	assert_null(strstr(out.data ?: "", "0pen-sesame"));
	return !strstr(out.data ?: "", "hunter");
}

static void a_known_secret_is_never_logged(maybe_unused void **state)
{
	assert_int_equal(setenv("MY_API_TOKEN", "0pen-sesame", 1), 0);
	fuzz_literal(redact, "curl -H 'Authorization: Bearer hunter2' --password=hunter2 "
			     "https://me:hunter2@a.test/0pen-sesame x0pen-sesame");
}

static bool read_gitfile(struct buffer *input)
{
	scoped_buffer path = { 0 };

	put_file(".git", input);

	int r = git_workspace_repository(fuzz_directory(), &path);
	assert_in_range(r, 0, 1);
	assert_true(r == 0 || git_host_is_repository(path.data));
	return r == 1;
}

static void a_git_file_leads_to_a_repository_or_nowhere(maybe_unused void **state)
{
	scoped_fd fd = open(fuzz_directory(), O_PATH | O_CLOEXEC);

	assert_int_equal(mkdirat(fd, "objects", 0700) | mkdirat(fd, "refs", 0700), 0);
	put_file("HEAD", &(struct buffer){ 0 });
	fuzz_literal_few(read_gitfile, "gitdir: refs/../.\r\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fuzz_test(a_command_line_is_taken_or_called_a_mistake),
		fuzz_test(a_mounts_fields_lie_within_its_line),
		fuzz_test(only_a_leading_variable_is_replaced),
		fuzz_test(a_known_secret_is_never_logged),
		fuzz_test(a_git_file_leads_to_a_repository_or_nowhere),
		fuzz_test(a_registry_is_one_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
