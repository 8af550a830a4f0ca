/* The credentials that are hidden by default, and where a machine has them. */
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "policy/load/defaults.h"
#include "policy/load/resolve.h"
#include "policy/secrets/registries.h"

/* Where WSL shows the Windows homes: every drive's Users, in any letter case. */
#define WINDOWS_DRIVES "/mnt"
#define WINDOWS_HOMES "?/users/*"
#define WINDOWS_SIGN "/mnt/c/Users"

/* Under each home directory. Those in .cache, .config and .local/share follow XDG_* too. */
static const char *const home_secrets[] = {
	/* Keys */
	".ssh",
	".gnupg",
	".password-store",
	".pki",
	".config/sops/age",
	/* Clouds and clusters */
	".aws",
	".azure",
	".config/gcloud",
	".boto",
	".s3cfg",
	".oci",
	".config/doctl",
	".config/rclone",
	".kube",
	".config/helm/repositories.yaml",
	".config/helm/registry",
	".terraformrc",
	".terraform.d/credentials.tfrc.json",
	".vault-token",
	/* Containers */
	".docker/config.json",
	".dockercfg",
	".config/containers/auth.json",
	/* Git and databases */
	".git-credentials",
	".config/git/credentials",
	".netrc",
	".config/gh",
	".config/hub",
	".config/glab-cli",
	".pgpass",
	".my.cnf",
	/* Package registries */
	".npmrc",
	".yarnrc",
	".yarnrc.yml",
	".config/pnpm/rc",
	".config/pnpm/auth.ini",
	".bunfig.toml",
	".pypirc",
	".pip/pip.conf",
	".config/pip/pip.conf",
	".config/pypoetry/auth.toml",
	".config/uv/uv.toml",
	".local/share/uv/credentials",
	".cargo/credentials",
	".cargo/credentials.toml",
	".gem/credentials",
	".bundle/config",
	".local/share/gem/credentials",
	".m2/settings.xml",
	".m2/settings-security.xml",
	".gradle/gradle.properties",
	".config/composer/auth.json",
	".composer/auth.json",
	".nuget/NuGet/NuGet.Config",
	".cache/huggingface/token",
	".cache/huggingface/stored_tokens",
	/* Keyrings */
	".local/share/keyrings",
	".local/share/kwalletd",
	".config/op",
	".config/Bitwarden CLI",
	/* Browsers and mail */
	".mozilla",
	".config/mozilla",
	".thunderbird",
	".config/google-chrome",
	".config/chromium",
	".config/BraveSoftware",
	".config/microsoft-edge",
	".config/vivaldi",
	".config/opera",
	"snap/firefox",
	"snap/chromium",
	".var/app",
	/* Histories */
	".bash_history",
	".zsh_history",
	".histfile",
	".local/share/fish/fish_history",
	".local/share/atuin",
	".python_history",
	".node_repl_history",
	".psql_history",
	".mysql_history",
	".sqlite_history",
	/* Agents' logins */
	".claude/.credentials.json",
	".claude.json",
	".claude.json.backup",
	".claude/backups",
	".codex/auth.json",
	".gemini/oauth_creds.json",
	".gemini/.env",
	".aider/oauth-keys.env",
	".aider.conf.yml",
	".config/github-copilot",
	".local/share/opencode/auth.json",
	/* The usual store, should this session's be elsewhere */
	".local/state/scratchfs",
};

/* What Windows keeps in other places than Linux does. */
static const char *const windows_secrets[] = { "AppData", "_netrc", "NTUSER.DAT*" };

/* Variables that move a secret, and its name beneath them. */
static const char *const moved_secrets[][2] = {
	{ "XDG_RUNTIME_DIR", "" },
	{ "GNUPGHOME", "" },
	{ "PASSWORD_STORE_DIR", "" },
	{ "AWS_SHARED_CREDENTIALS_FILE", "" },
	{ "AZURE_CONFIG_DIR", "" },
	{ "CLOUDSDK_CONFIG", "" },
	{ "GOOGLE_APPLICATION_CREDENTIALS", "" },
	{ "KUBECONFIG", "" },
	{ "DOCKER_CONFIG", "config.json" },
	{ "GH_CONFIG_DIR", "" },
	{ "NETRC", "" },
	{ "NPM_CONFIG_USERCONFIG", "" },
	{ "npm_config_userconfig", "" },
	{ "PIP_CONFIG_FILE", "" },
	{ "REGISTRY_AUTH_FILE", "" },
	{ "CARGO_HOME", "credentials.toml" },
	{ "CARGO_HOME", "credentials" },
	{ "GRADLE_USER_HOME", "gradle.properties" },
	{ "COMPOSER_HOME", "auth.json" },
	{ "HF_HOME", "token" },
	{ "HF_HOME", "stored_tokens" },
	{ "HISTFILE", "" },
	{ "ZDOTDIR", ".zsh_history" },
	{ "CLAUDE_CONFIG_DIR", ".credentials.json" },
	{ "CLAUDE_CONFIG_DIR", ".claude.json" },
	{ "CODEX_HOME", "auth.json" },
};

/* Hides, beneath `dir`, the secrets whose names start with `prefix`, without it. */
static int hide_secrets(struct settings *list, const char *dir, const char *prefix,
			struct error *err)
{
	scoped_buffer base = { 0 };

	if (defaults_resolve(dir, &base, err) < 0)
		return error_result(err);
	for (size_t i = 0; base.data && i < ARRAY_SIZE(home_secrets); i++)
		if (strncmp(home_secrets[i], prefix, strlen(prefix)) == 0 &&
		    defaults_set_beneath(list, KEY_HIDE, base.data,
					 home_secrets[i] + strlen(prefix), err) < 0)
			return error_result(err);
	return 0;
}

static int hide_in_homes(struct settings *list, struct error *err)
{
	const char *home = getenv("HOME"), *account_home = resolve_account_home();

	if (account_home && (!home || strcmp(home, account_home) != 0) &&
	    hide_secrets(list, account_home, "", err) < 0)
		return error_result(err);
	if (hide_secrets(list, home, "", err) < 0 ||
	    hide_secrets(list, getenv("XDG_CACHE_HOME"), ".cache/", err) < 0 ||
	    hide_secrets(list, getenv("XDG_CONFIG_HOME"), ".config/", err) < 0 ||
	    hide_secrets(list, getenv("XDG_DATA_HOME"), ".local/share/", err) < 0)
		return error_result(err);
	return 0;
}

static int hide_in_windows_homes(struct settings *list, const char *const *names, size_t count,
				 struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		scoped_buffer glob = { 0 };

		if (buffer_printf(&glob, WINDOWS_HOMES "/%s", names[i]) < 0)
			return error_no_memory(err);
		if (defaults_set(list, KEY_HIDE, WINDOWS_DRIVES, glob.data, err) < 0)
			return error_result(err);
	}
	return 0;
}

/* A variable may name a directory that holds much else, as XDG_RUNTIME_DIR=/tmp does. */
static bool is_shared_dir(const struct settings *list, const char *path)
{
	settings_each(list, setting)
		if (setting->key == KEY_LAYER && path_is_within(setting->value, path))
			return true;
	return path_is_within(resolve_home() ?: "/", path);
}

/* Some of these variables hold a list. */
static int hide_moved(struct settings *list, const char *variable, const char *name,
		      struct error *err)
{
	scoped_free char *paths = strdup(getenv(variable) ?: "");

	if (!paths)
		return error_no_memory(err);
	for (char *rest = paths; rest;) {
		scoped_buffer path = { 0 };

		if (defaults_resolve(strsep(&rest, ":"), &path, err) < 0)
			return error_result(err);
		if (!path.data || resolve_is_kernel_path(path.data) ||
		    (!*name && is_shared_dir(list, path.data)))
			continue;
		if (defaults_set_beneath(list, KEY_HIDE, path.data, name, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int hide_file(void *list, const char *path, maybe_unused const struct buffer *content,
		     struct error *err)
{
	return defaults_set(list, KEY_HIDE, path, NULL, err);
}

int defaults_hide_secrets(const char *workspace, struct settings *list, struct error *err)
{
	char runtime_dir[sizeof("/run/user/4294967295")];

	(void)snprintf(runtime_dir, sizeof(runtime_dir), "/run/user/%u", getuid());
	if (registries_visit_secret_files(workspace, hide_file, list, err) < 0 ||
	    hide_in_homes(list, err) < 0 ||
	    defaults_set(list, KEY_HIDE, runtime_dir, NULL, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < ARRAY_SIZE(moved_secrets); i++)
		if (hide_moved(list, moved_secrets[i][0], moved_secrets[i][1], err) < 0)
			return error_result(err);
	if (access(WINDOWS_SIGN, F_OK) < 0)
		return 0;
	if (hide_in_windows_homes(list, home_secrets, ARRAY_SIZE(home_secrets), err) < 0)
		return error_result(err);
	return hide_in_windows_homes(list, windows_secrets, ARRAY_SIZE(windows_secrets), err);
}
