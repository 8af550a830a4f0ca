#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/number.h"
#include "base/path.h"
#include "git/format/host.h"
#include "journal/archive/parcel.h"
#include "policy/audit/audit.h"
#include "policy/policy.h"
#include "session/state/create.h"
#include "session/state/files.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/exchange/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

#define PADDING_BYTES_MAX ((size_t)1 << 20)

struct import_options {
	bool outside;
};

/* That of any new session here: the file has no say in it. */
static int create_policy(const struct cli_args *args, struct policy **ret, struct error *err)
{
	scoped_free char *workspace = NULL;
	scoped_free char *store = NULL;

	if (cli_workspace(args, &workspace, err) < 0 || session_home_path(&store, err) < 0 ||
	    policy_create(&(struct policy_request){ workspace, store }, ret, err) < 0)
		return error_result(err);
	if (policy_terms(*ret)->mode == MODE_SCRATCH)
		return 0;
	err->hint = "set SCRATCHFS_MODE=scratch for this command";
	return error_set(err, EINVAL, "the configured mode keeps no changes to the workspace");
}

static int fill_layer(const struct cli_args *args, const struct session *draft,
		      const struct policy *policy, struct parcel *parcel, struct error *err)
{
	const struct import_options *options = args->options;
	const char *variable = getenv("HOME");
	scoped_free char *home = variable && variable[0] == '/' ? realpath(variable, NULL) : NULL;
	struct parcel_target target = { NULL, policy, draft->workspace, home, options->outside };
	scoped_fd dir_fd = -1;

	if (session_open_layer_dir(draft, &dir_fd, err) < 0 ||
	    store_open(dir_fd, STORE_WRITE, &target.store, err) < 0)
		return error_result(err);
	store_set_quota(target.store, policy_terms(policy)->limits.disk_bytes);

	int r = parcel_unpack(parcel, &target, err);
	store_close(target.store);
	return r;
}

/* As in a plain directory or a linked worktree, where each of git's files would be a conflict. */
static bool commits_have_no_repository(const struct change_list *list)
{
	scoped_buffer path = { 0 };

	if (buffer_add_string(&path, list->source.workspace) < 0 || path_append(&path, ".git") < 0)
		return false;

	const struct change *record = changes_find(list, path.data);
	return record && record->kind == CHANGE_NONE && !git_host_is_repository(path.data);
}

static void report(const struct cli_args *args, const struct review *review)
{
	const char *name = review->layer->session->name;
	size_t count = 0;

	for (size_t i = 0; i < review->list->count; i++)
		count += review->list->records[i]->kind != CHANGE_NONE;
	if (commits_have_no_repository(review->list))
		cli_warn(
			"it changes .git, and this workspace has no such directory: import it in a "
			"clone, or take the files alone with 'scratchfs commit --exclude .git'");
	if (args->json) {
		json_t *object = render_json_report(review);

		json_object_set_new(object, "changes", json_integer((json_int_t)count));
		cli_json_print(object);
		return;
	}
	(void)puts(name);
	cli_note("imported %zu change%s; review with 'scratchfs status -s %s'", count,
		 plural(count), name);
}

static int import_file(const struct cli_args *args, int fd, struct error *err)
{
	scoped_parcel *parcel = NULL;
	scoped_policy *policy = NULL;
	scoped_session *draft = NULL;
	scoped_review review = { 0 };

	if (parcel_open(fd, &parcel, err) < 0 || create_policy(args, &policy, err) < 0 ||
	    session_draft(args->session ?: parcel_session_name(parcel), policy, &draft, err) < 0)
		return error_result(err);
	if (session_check_name_free(draft, err) < 0 ||
	    fill_layer(args, draft, policy, parcel, err) < 0 ||
	    review_open(draft, SESSION_READ, &review, err) < 0 || session_keep(draft, err) < 0 ||
	    session_publish_durably(draft, err) < 0) {
		if (err->code == EEXIST && !err->hint)
			err->hint = "give it another name with -s";
		review_close(&review);
		(void)session_delete(draft, &(struct error){ 0 });
		return error_result(err);
	}
	(void)audit_note(draft->dir_fd, &(struct audit_event){ AUDIT_IMPORT, args->operands[0] },
			 &(struct error){ 0 });
	report(args, &review);
	return 0;
}

static int run_import(const struct cli_args *args, struct error *err)
{
	const char *path = args->operands[0];
	scoped_fd fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					      : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	scoped_buffer padding = { 0 };

	if (fd < 0)
		return error_set(err, errno, "open '%s': %m", path);
	if (import_file(args, fd, err) < 0)
		return error_wrap(err, "import '%s'", path);

	/* An archive goes on past its last member, and its writer must not meet a broken pipe. */
	(void)io_read_all(fd, PADDING_BYTES_MAX, &padding);
	return STATUS_DONE;
}

const struct cli_command cmd_import = {
	.name = "import",
	.operands = "FILE",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Open an exported session in this workspace",
	.description =
		"Makes a new session from a file that 'export' wrote, and prints its name: the\n"
		"one it had, or that of -s. The host stays as it is until you commit. The policy\n"
		"is that of any new session here. A FILE of - is the standard input.\n",
	.examples = "scratchfs import work.scratchfs\n"
		    "scratchfs import -s from-ci -C ~/shop work.scratchfs\n"
		    "ssh builder scratchfs export -s fix | scratchfs import -\n",
	.flags =
		(const struct cli_flag[]){
			{ "outside", 0, CLI_BOOL, offsetof(struct import_options, outside), NULL,
			  "Accept changes outside the workspace" },
			{ 0 },
		},
	.options_size = sizeof(struct import_options),
	.run = run_import,
};
