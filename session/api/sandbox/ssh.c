#include "session/api/sandbox/ssh.h"

#include <ctype.h>
#include <fnmatch.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "base/relative.h"
#include "policy/quote.h"
#include "policy/secrets/environment.h"
#include "sandbox/names.h"
#include "sandbox/sandbox.h"
#include "session/api/run/run.h"
#include "session/api/sandbox/ssh_keys.h"
#include "session/state/files.h"

/* It is in no layer, and so neither are the variables in sshd's configuration. */
#define SSHD_DIR "/dev/shm/.scratchfs-ssh"

/* sshd reads only files. Two variables are added here, since the sandbox may have moved them. */
static const char start_sshd[] =
	"for v in TMPDIR XDG_RUNTIME_DIR; do SSHD_CONFIG=$SSHD_CONFIG$(printenv $v | "
	"sed 's/[\"\\]/\\\\&/g; s/.*/ \"'$v'=&\"/; q'); done; "
	"(umask 77; mkdir -p " SSHD_DIR " && cd " SSHD_DIR " && for f in KEY CLIENT CONFIG; do "
	"printenv SSHD_$f >$$ && mv $$ $f || exit; done) && "
	"exec \"$@\" -i -e -f " SSHD_DIR "/CONFIG";

/* A --root session's own file cannot name a user whom only a directory service knows. */
static const char name_user[] =
	"test -z \"$SSHD_USERS\" || exec unshare -rm sh -c 'f=" SSHD_DIR "/USERS.$$; "
	"printf %s \"$SSHD_USERS\" >$f && mount -n --bind $f " NAMES_USERS
	" && exec \"$@\"' sh \"$@\"; "
	"exec \"$@\"";

static const char sshd_settings[] = "HostKey " SSHD_DIR "/KEY\n"
				    "AuthorizedKeysFile " SSHD_DIR "/CLIENT\n"
				    "AuthenticationMethods publickey\n"
				    "StrictModes no\n"
				    "AllowAgentForwarding no\n"
				    "LogLevel ERROR\n"
				    "MaxSessions 1000\n"
				    "PrintLastLog no\n"
				    "PrintMotd no\n"
				    "Subsystem sftp internal-sftp\n";

/* The session is the server, so the client must offer it nothing. */
static const char client_settings[] = "  IdentitiesOnly yes\n"
				      "  IdentityAgent none\n"
				      "  PreferredAuthentications publickey\n"
				      "  ForwardAgent no\n"
				      "  ForwardX11 no\n"
				      "  HostKeyAlias " SSH_HOST_ALIAS "\n"
				      "  StrictHostKeyChecking yes\n"
				      "  UpdateHostKeys no\n";

static int find_sshd(const char **ret, struct error *err)
{
	static const char *const paths[] = { "/usr/sbin/sshd", "/usr/bin/sshd",
					     "/usr/local/sbin/sshd",
					     "/run/current-system/sw/bin/sshd" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		*ret = paths[i];
		if (access(*ret, X_OK) == 0)
			return 0;
	}
	error_because(err, "no_ssh_server");
	return error_set(err, ENOENT, "there is no %s", paths[0]);
}

static int add_escaped(struct buffer *text, const char *value, const char *special, char escape)
{
	for (; *value; value++)
		if ((strchr(special, *value) && buffer_add(text, &escape, 1) < 0) ||
		    buffer_add(text, value, 1) < 0)
			return -ENOMEM;
	return 0;
}

/* As OpenSSH's configuration files quote a word. */
static int add_quoted(struct buffer *text, const char *value)
{
	return buffer_add(text, "\"", 1) ?: add_escaped(text, value, "\"\\", '\\') ?: buffer_add(text, "\"", 1);
}

static int add_file(struct buffer *text, const char *keyword, const char *directory,
		    const char *name)
{
	scoped_buffer path = { 0 };

	return buffer_printf(&path, "%s/%s", directory, name)
	    ?: buffer_printf(text, "  %s ", keyword)
	    ?: add_quoted(text, path.data)
	    ?: buffer_add(text, "\n", 1);
}

/* An editor that was started from the desktop may not have the variable that finds the store. */
static int add_proxy_command(struct buffer *text, const char *keys, const char *const *command)
{
	scoped_buffer variable = { 0 };
	scoped_buffer line = { 0 };

	if (buffer_printf(&variable, "XDG_STATE_HOME=%s", keys) < 0)
		return -ENOMEM;
	path_go_up(&variable);
	path_go_up(&variable);
	if (quote_word(&line, "env") < 0 || quote_word(&line, variable.data) < 0)
		return -ENOMEM;
	for (; *command; command++)
		if (quote_word(&line, *command) < 0)
			return -ENOMEM;
	return buffer_printf(text, "  ProxyCommand %s\n", line.data);
}

static int check_writable_in_config(const char *path, struct error *err)
{
	for (const char *at = path; *at; at++)
		if (iscntrl((unsigned char)*at) || (at[0] == '$' && at[1] == '{'))
			return error_set(err, EINVAL, "ssh's configuration cannot name '%s'", path);
	return 0;
}

int api_ssh_config(struct session *session, const struct ssh_config_request *request,
		   struct ssh_config_result *result, struct error *err)
{
	const struct passwd *user = getpwuid(geteuid());
	scoped_buffer keys = { 0 };
	scoped_buffer paths = { 0 };
	const char *sshd;

	if (!user)
		return error_set(err, ENOENT, "ssh needs a name for user %u, who has none",
				 geteuid());
	if (buffer_printf(&result->host, SSH_HOST_ALIAS "-%s", session->name) < 0 ||
	    buffer_printf(&result->entry, "Host %s\n  User ", result->host.data) < 0 ||
	    add_quoted(&result->entry, user->pw_name) < 0 ||
	    buffer_add(&result->entry, "\n", 1) < 0)
		return error_no_memory(err);
	if (find_sshd(&sshd, err) < 0 || ssh_keys_find(&keys, err) < 0 ||
	    check_writable_in_config(keys.data, err) < 0 ||
	    check_writable_in_config(request->proxy_command[0], err) < 0)
		return error_result(err);

	if (add_proxy_command(&paths, keys.data, request->proxy_command) < 0 ||
	    add_file(&paths, "IdentityFile", keys.data, SSH_CLIENT_KEY) < 0 ||
	    add_file(&paths, "UserKnownHostsFile", keys.data, SSH_KNOWN_HOSTS) < 0 ||
	    add_escaped(&result->entry, paths.data, "%", '%') < 0 ||
	    buffer_add_string(&result->entry, client_settings) < 0)
		return error_no_memory(err);
	return session_keep(session, err);
}

void ssh_config_result_free(struct ssh_config_result *result)
{
	buffer_free(&result->host);
	buffer_free(&result->entry);
}

/* sshd starts each login with an environment of its own, unless it is told another. */
static int add_environment(struct enter_result *entered, struct buffer *config, struct error *err)
{
	static const char of_each_login[] =
		"@(TERM|COLUMNS|LINES|PWD|SHELL|TMPDIR|XDG_RUNTIME_DIR)=*";
	scoped_free char **environment = NULL;

	if (policy_environment(entered->policy, &entered->policy_request, entered->session->name,
			       &environment, err) < 0)
		return error_result(err);

	struct command command = { (char *[]){ NULL }, environment };
	if (loan_apply(&entered->loan, entered->policy, &command, err) < 0)
		return error_result(err);
	if (buffer_add_string(config, "SetEnv") < 0)
		return error_no_memory(err);
	for (char *const *variable = command.envp; *variable; variable++) {
		if (strpbrk(*variable, "\r\n") ||
		    fnmatch(of_each_login, *variable, FNM_EXTMATCH) == 0)
			continue;
		if (buffer_add(config, " ", 1) < 0 || add_quoted(config, *variable) < 0)
			return error_no_memory(err);
	}
	return 0;
}

/* The variables from which start_sshd writes its files. */
struct sshd_files {
	struct buffer key, client, config, users;
};

static void sshd_files_free(struct sshd_files *files)
{
	buffer_free(&files->key);
	buffer_free(&files->client);
	buffer_free(&files->config);
	buffer_free(&files->users);
}

static int make_files(struct enter_result *entered, struct sshd_files *files, struct error *err)
{
	scoped_buffer keys = { 0 }, users = { 0 };

	int r = policy_terms(entered->policy)->root ? names_add_user(&users) : 0;
	if (r < 0)
		return error_set(err, r, "read the names of users: %m");
	if (buffer_printf(&files->users, "SSHD_USERS=%s", users.data ?: "") < 0 ||
	    buffer_add_string(&files->key, "SSHD_KEY=") < 0 ||
	    buffer_add_string(&files->client, "SSHD_CLIENT=") < 0 ||
	    buffer_printf(&files->config, "SSHD_CONFIG=%s", sshd_settings) < 0)
		return error_no_memory(err);
	if (ssh_keys_find(&keys, err) < 0 ||
	    ssh_keys_read(keys.data, SSH_HOST_KEY, &files->key, err) < 0 ||
	    ssh_keys_read(keys.data, SSH_CLIENT_KEY ".pub", &files->client, err) < 0)
		return error_result(err);
	return add_environment(entered, &files->config, err);
}

/* As a root that is pretended, sshd finds that it cannot give its privilege up, and refuses. */
static int run_sshd(struct enter_result *entered, const char *sshd, struct command_news *news,
		    struct error *err)
{
	const bool is_fake_root =
		sandbox_user(policy_terms(entered->policy)->root).identity == IDENTITY_FAKE_ROOT;
	char user[sizeof("--map-user=4294967295")], group[sizeof("--map-group=4294967295")];
	const char *plain[] = { "sh", "-c", start_sshd, "sh", sshd, NULL };
	const char *as_user[] = { "sh", "-c",	   start_sshd, "sh",  "sh", "-c", name_user,
				  "sh", "unshare", user,       group, sshd, NULL };
	const struct run_request request = { (char *const *)(is_fake_root ? as_user : plain), "/",
					     .news = news, .title = "ssh" };
	scoped_run_result result = { 0 };

	(void)snprintf(user, sizeof(user), "--map-user=%u", geteuid());
	(void)snprintf(group, sizeof(group), "--map-group=%u", getegid());

	/* These come as ssh ends, and must not end what its logins left running. */
	(void)signal(SIGHUP, SIG_IGN);
	(void)signal(SIGINT, SIG_IGN);
	(void)signal(SIGTERM, SIG_IGN);
	return api_run(entered, &request, &result, err) ?: result.command.status;
}

int api_ssh_connect(const struct session *session, struct command_news *news, struct error *err)
{
	const struct enter_request request = { session->id, session->workspace, ENTER_EXISTING };
	scoped(sshd_files_free) struct sshd_files files = { 0 };
	scoped_enter_result entered = { 0 };
	const char *sshd;

	if (find_sshd(&sshd, err) < 0 || api_enter(&request, &entered, err) < 0 ||
	    make_files(&entered, &files, err) < 0 ||
	    session_call(entered.session, "sshd", NULL, NULL, err) < 0)
		return error_result(err);

	const struct policy_option variables[] = { { "env", files.key.data },
						   { "env", files.client.data },
						   { "env", files.config.data },
						   { "env", files.users.data } };
	entered.policy_request.options = variables;
	entered.policy_request.option_count = ARRAY_SIZE(variables);
	return run_sshd(&entered, sshd, news, err);
}
