#include "policy/secrets/managers.h"

#include <glob.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/load/inifile.h"
#include "policy/load/resolve.h"

#define CONFIG "${XDG_CONFIG_HOME:-~/.config}"

const struct manager managers[] = {
	{
		.name = "npm",
		.files = "${NPM_CONFIG_USERCONFIG:-~/.npmrc} $npm_config_userconfig " CONFIG
			 "/pnpm/rc " CONFIG "/pnpm/auth.ini /etc/npmrc "
			 "/usr/etc/npmrc /usr/local/etc/npmrc $NPM_CONFIG_GLOBALCONFIG",
		.replacing = "registry npm_config_registry",
		.adding = "*:registry corepack_npm_registry",
		.public_hosts = "registry.npmjs.org",
	},
	{
		.name = "yarn",
		.files = "~/.yarnrc ~/.yarnrc.yml",
		.replacing = "registry npmRegistryServer yarn_registry yarn_npm_registry_server",
		.adding = "*:registry npmScopes",
		.public_hosts = "registry.yarnpkg.com repo.yarnpkg.com",
	},
	{
		.name = "pip",
		.files = CONFIG "/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf /etc/xdg/pip/pip.conf "
				"$PIP_CONFIG_FILE " CONFIG "/uv/uv.toml /etc/uv/uv.toml",
		.replacing = "index-url index_url pip_index_url uv_index_url uv_default_index",
		.adding = "extra-index-url extra_index_url find-links url pip_extra_index_url "
			  "pip_find_links uv_extra_index_url uv_index",
		.public_hosts = "pypi.org files.pythonhosted.org",
	},
	{
		.name = "cargo",
		.files = "${CARGO_HOME:-~/.cargo}/config.toml ${CARGO_HOME:-~/.cargo}/config",
		.replacing = "registry",
		.adding = "", /* see cargo.h */
		.public_hosts = "index.crates.io static.crates.io",
	},
	{
		.name = "go",
		.files = CONFIG "/go/env",
		.replacing = "goproxy",
		.adding = "",
		.public_hosts = "proxy.golang.org sum.golang.org",
	},
	{
		.name = "gem",
		.files = "~/.gemrc " CONFIG "/gem/gemrc /etc/gemrc",
		.replacing = "-", /* an item of the list of sources */
		.adding = "",
		.public_hosts = "rubygems.org index.rubygems.org",
	},
	{
		.name = "apt",
		.files = "/etc/apt/sources.list /etc/apt/sources.list.d/*.list "
			 "/etc/apt/sources.list.d/*.sources",
		.replacing = "deb deb-src URIs",
		.adding = "",
		.public_hosts = "",
	},
	{ 0 },
};

static int visit_file(const char *workspace, const char *path, manager_visitor *visit,
		      void *context, struct error *err)
{
	scoped_buffer target = { 0 }, text = { 0 };
	struct error unreadable = { 0 };

	if (resolve_path(path, RESOLVE_ALL, &target) < 0 ||
	    (path_is_within(target.data, workspace) &&
	     !path_is_within(resolve_home() ?: "/", workspace)) ||
	    inifile_read(path, &text, &unreadable) < 0)
		return 0;
	return visit(context, path, &text, err);
}

int manager_visit_files(const struct manager *manager, const char *workspace,
			manager_visitor *visit, void *context, struct error *err)
{
	scoped_free char *names = strdup(manager->files);

	if (!names)
		return error_no_memory(err);
	for (char *rest = names; rest;) {
		scoped_buffer expanded = { 0 }, path = { 0 };
		scoped(globfree) glob_t found = { 0 };
		struct error unset = { 0 };

		if (resolve_variable(strsep(&rest, " "), &expanded, &unset) < 0 ||
		    resolve_absolute(expanded.data, NULL, &path, &unset) < 0)
			continue;
		if (glob(path.data, GLOB_NOCHECK, NULL, &found) != 0)
			return error_no_memory(err);
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (visit_file(workspace, found.gl_pathv[i], visit, context, err) < 0)
				return error_result(err);
	}
	return 0;
}

bool manager_has_word(const char *words, const char *word, size_t length)
{
	for (const char *at = words; *at; at += strspn(at, " ")) {
		const bool is_ending = *at == '*';
		const size_t size = strcspn(at += is_ending, " ");
		const size_t skipped = is_ending && length > size ? length - size : 0;

		if (length - skipped == size && strncasecmp(at, word + skipped, size) == 0)
			return true;
		at += size;
	}
	return false;
}

bool manager_is_comment(const char *line)
{
	return strchr("#;", line[strspn(line, INIFILE_BLANKS)]);
}

const char *manager_key_of(const char *line, size_t *ret_length)
{
	const char *key = line + strspn(line, INIFILE_BLANKS "\"'" BYTE_ORDER_MARK);
	size_t length = strcspn(key, INIFILE_BLANKS "=\"'");

	*ret_length = length - (length > 0 && key[length - 1] == ':');
	return key;
}
