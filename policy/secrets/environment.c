#include "policy/secrets/environment.h"

#include <string.h>

#include "base/array.h"
#include "policy/secrets/secret.h"

/* Passed unless the name says that it is a secret, and without the credentials in URLs. */
static const char *const allowed[] = {
	/* The user, the locale and the terminal */
	"HOME",
	"USER",
	"LOGNAME",
	"SHELL",
	"PWD",
	"TZ",
	"LANG",
	"LANGUAGE",
	"LC_*",
	"LOCPATH",
	"TERM",
	"TERMINFO",
	"TERMINFO_DIRS",
	"TERM_PROGRAM",
	"TERM_PROGRAM_VERSION",
	"COLORTERM",
	"COLUMNS",
	"LINES",
	"NO_COLOR",
	"FORCE_COLOR",
	"CLICOLOR",
	"CLICOLOR_FORCE",
	"LS_COLORS",
	"EDITOR",
	"VISUAL",
	"PAGER",
	"LESS",
	"CI",
	"DEBIAN_FRONTEND",
	"SOURCE_DATE_EPOCH",
	/* Paths */
	"PATH",
	"MANPATH",
	"INFOPATH",
	"TMPDIR",
	"XDG_CACHE_HOME",
	"XDG_CONFIG_HOME",
	"XDG_CONFIG_DIRS",
	"XDG_DATA_HOME",
	"XDG_DATA_DIRS",
	"XDG_STATE_HOME",
	/* Certificates */
	"SSL_CERT_FILE",
	"SSL_CERT_DIR",
	"CURL_CA_BUNDLE",
	"REQUESTS_CA_BUNDLE",
	"NODE_EXTRA_CA_CERTS",
	"GIT_SSL_CAINFO",
	"GIT_SSL_CAPATH",
	"AWS_CA_BUNDLE",
	"NIX_SSL_CERT_FILE",
	/* Git */
	"GIT_AUTHOR_*",
	"GIT_COMMITTER_*",
	"GIT_EDITOR",
	"GIT_PAGER",
	"GIT_CONFIG_GLOBAL",
	"GIT_CONFIG_NOSYSTEM",
	"EMAIL",
	/* C and its build tools */
	"CC",
	"CXX",
	"AR",
	"LD",
	"CFLAGS",
	"CXXFLAGS",
	"CPPFLAGS",
	"LDFLAGS",
	"CPATH",
	"LIBRARY_PATH",
	"LD_LIBRARY_PATH",
	"PKG_CONFIG_*",
	"MAKEFLAGS",
	"ARCH",
	"CROSS_COMPILE",
	"CMAKE_*",
	"CCACHE_*",
	"ASAN_OPTIONS",
	"UBSAN_OPTIONS",
	"TSAN_OPTIONS",
	"CUDA_HOME",
	/* Other languages */
	"NODE_ENV",
	"NODE_OPTIONS",
	"NODE_PATH",
	"NVM_*",
	"PNPM_HOME",
	"VOLTA_HOME",
	"BUN_INSTALL",
	"npm_config_*",
	"NPM_CONFIG_*",
	"COREPACK_*",
	"YARN_REGISTRY",
	"YARN_NPM_REGISTRY_SERVER",
	"PYTHON*",
	"VIRTUAL_ENV",
	"PYENV_*",
	"CONDA_*",
	"PIP_*",
	"UV_*",
	"CARGO_*",
	"RUSTUP_*",
	"RUSTFLAGS",
	"RUST_BACKTRACE",
	"GOPATH",
	"GOROOT",
	"GOBIN",
	"GOCACHE",
	"GOMODCACHE",
	"GOFLAGS",
	"GOOS",
	"GOARCH",
	"GOPROXY",
	"GOPRIVATE",
	"GOSUMDB",
	"GONOSUMDB",
	"GOTOOLCHAIN",
	"CGO_*",
	"JAVA_HOME",
	"MAVEN_HOME",
	"GRADLE_USER_HOME",
	"ANDROID_HOME",
	"DOTNET_ROOT",
	"GEM_HOME",
	"GEM_PATH",
	"RBENV_*",
	"PERL5LIB",
	"ASDF_*",
	"NIX_PATH",
	"NIX_PROFILES",
};

/* Only on the host's network: from any other, the proxy is out of reach. */
static const char *const proxies[] = {
	"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy",
	"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY",
};

/* "NAME=VALUE" strings, each followed by a NUL. */
struct variables {
	struct buffer text;
	size_t count;
};

static size_t name_length(const char *variable)
{
	return strcspn(variable, "=");
}

static bool matches(const char *pattern, const char *variable)
{
	size_t length = strcspn(pattern, "*");

	return strncmp(pattern, variable, length) == 0 &&
	       (pattern[length] == '*' || variable[length] == '=');
}

static bool matches_any(const char *const *patterns, size_t count, const char *variable)
{
	for (size_t i = 0; i < count; i++)
		if (matches(patterns[i], variable))
			return true;
	return false;
}

/* The first value for a name holds. */
static int put(struct variables *set, const char *variable)
{
	const char *other = set->text.data;

	for (size_t i = 0; i < set->count; i++, other += strlen(other) + 1)
		if (strncmp(other, variable, name_length(variable) + 1) == 0)
			return 0;
	if (buffer_add(&set->text, variable, strlen(variable) + 1) < 0)
		return -ENOMEM;
	set->count++;
	return 0;
}

/* A prefix does not give a secret away: that takes its whole name. */
static bool is_named(const struct policy *policy, const char *variable,
		     const struct net_secret *secret)
{
	settings_each(policy_settings(policy), setting)
		if (setting->key == KEY_ENV && !strpbrk(setting->value, secret ? "=*" : "=") &&
		    matches(setting->value, variable))
			return true;
	return false;
}

static const struct net_secret *find_secret(const struct net_policy *net, const char *variable)
{
	for (size_t i = 0; i < net->secret_count; i++)
		if (matches(net->secrets[i].name, variable))
			return &net->secrets[i];
	return NULL;
}

int policy_secret_value(maybe_unused const struct policy *policy, const struct net_secret *secret,
			struct buffer *value, struct error *err)
{
	const char *text = getenv(secret->name);

	if (!text || !*text)
		return 0;
	return buffer_add_string(value, text) < 0 ? error_no_memory(err) : 1;
}

static int put_inherited(struct variables *set, const struct policy *policy, const char *variable)
{
	const struct policy_terms *terms = policy_terms(policy);
	const struct net_secret *secret = find_secret(&terms->net, variable);
	scoped_buffer stripped = { 0 };

	if (terms->mode == MODE_OFF || is_named(policy, variable, secret))
		return put(set, variable);
	if (secret && variable[name_length(variable) + 1])
		return buffer_printf(&stripped, "%s=%s", secret->name, secret->placeholder)
			       ?: put(set, stripped.data);
	if (!matches_any(allowed, ARRAY_SIZE(allowed), variable) &&
	    !(terms->net.mode == NET_HOST && matches_any(proxies, ARRAY_SIZE(proxies), variable)))
		return 0;
	if (secret_is_name(variable, name_length(variable)))
		return 0;
	return secret_strip_urls(&stripped, variable) ?: put(set, stripped.data);
}

/* Backwards, so that the last that was given holds. */
static int put_given(struct variables *set, const struct policy *policy,
		     const struct policy_request *request)
{
	const struct settings *list = policy_settings(policy);
	int r = 0;

	for (size_t i = request->option_count; r == 0 && i > 0; i--) {
		const struct policy_option *option = &request->options[i - 1];

		if (setting_key_find(option->name) == KEY_ENV && strchr(option->value, '='))
			r = put(set, option->value);
	}
	for (size_t i = list->count; r == 0 && i > 0; i--)
		if (list->items[i - 1]->key == KEY_ENV && strchr(list->items[i - 1]->value, '='))
			r = put(set, list->items[i - 1]->value);
	return r;
}

static int put_all(struct variables *set, const struct policy *policy,
		   const struct policy_request *request, const char *session)
{
	scoped_buffer own = { 0 };

	if (policy_terms(policy)->mode != MODE_OFF &&
	    (buffer_printf(&own, "SCRATCHFS_SESSION=%s", session) < 0 || put(set, own.data) < 0))
		return -ENOMEM;

	int r = put_given(set, policy, request);
	for (char **variable = environ; r == 0 && variable && *variable; variable++)
		if (strchr(*variable, '='))
			r = put_inherited(set, policy, *variable);
	return r;
}

static char **pack(const struct variables *set)
{
	char **vector = malloc((set->count + 1) * sizeof(*vector) + set->text.size);

	if (!vector)
		return NULL;

	char *to = (char *)(vector + set->count + 1);
	const char *from = set->text.data;
	for (size_t i = 0; i < set->count; i++, from += strlen(from) + 1) {
		vector[i] = to;
		to = stpcpy(to, from) + 1;
	}
	vector[set->count] = NULL;
	return vector;
}

int policy_environment(const struct policy *policy, const struct policy_request *request,
		       const char *session, char ***ret, struct error *err)
{
	struct variables set = { 0 };
	char **vector = put_all(&set, policy, request, session) == 0 ? pack(&set) : NULL;

	buffer_free(&set.text);
	if (!vector)
		return error_no_memory(err);
	*ret = vector;
	return 0;
}
