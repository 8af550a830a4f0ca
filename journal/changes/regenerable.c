#include "journal/changes/regenerable.h"

#include <elf.h>
#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "journal/changes/content.h"
#include "journal/changes/databases.h"
#include "policy/lists/lists.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char *const *const tool_directories = NAMES(
	"node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit",
	".angular", ".astro", ".docusaurus", ".turbo", ".vite", ".parcel-cache", ".sass-cache",
	".nyc_output", "__pycache__", "__pypackages__", "site-packages", "*.egg-info", ".eggs",
	".tox", ".nox", ".hypothesis", ".mypy_cache", ".pytest_cache", ".ruff_cache", "htmlcov",
	"CMakeFiles", "autom4te.cache", ".deps", ".libs", ".gradle", "dist-newstyle", ".stack-work",
	"zig-out", "zig-cache", ".zig-cache", ".dart_tool", "elm-stuff", ".cache");
static const char *const *const tool_marks = NAMES("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta");

static const char *const *const build_directories =
	NAMES("build", "[._]build", "builddir", "build[-_.]*", "*[-_]build", "cmake-build-*",
	      "dist", "out", ".output", "target", "obj", "objs", "bin", "lib", "vendor", "deps",
	      "coverage", "_site", "venv", ".venv");
static const char *const *const build_marks =
	NAMES("CMakeCache.txt", "build.ninja", "config.status");

static const char *const *const products = NAMES(
	"*.[oad]", "*.l[oa]", "*.so", "*.so.[0-9]*", "*.ko", ".*.cmd", "*.gch", "*.gcda", "*.gcno",
	"*.py[co]", "*.class", "*.wasm", "*.rlib", "*.hi", "*.beam", "*.elc", "*.tsbuildinfo",
	"*.js.map", "*.css.map", ".eslintcache", ".coverage", "compile_commands.json", "config.log",
	"config.status", ".ninja_log", ".ninja_deps", "out", "a.out");

static const char *const *const never_products =
	NAMES(".env", ".env.*", "*.db", "*.db-*", "*.sqlite*", "*.tfstate*");

static bool name_is_one_of(const char *path, const char *const *globs)
{
	const char *name = strrchr(path, '/') + 1;

	for (; *globs; globs++)
		if (fnmatch(*globs, name, 0) == 0)
			return true;
	return false;
}

static bool holds_one_of(int dir_fd, const char *const *names)
{
	for (; dir_fd >= 0 && *names; names++)
		if (faccessat(dir_fd, *names, F_OK, AT_EACCESS) == 0)
			return true;
	return false;
}

enum provenance provenance_of(const char *host_path, bool among_ignored)
{
	if (name_is_one_of(host_path, tool_directories))
		return PROVENANCE_TOOL;

	scoped_fd dir_fd = path_open(AT_FDCWD, host_path, O_PATH | O_DIRECTORY, 0);
	if (holds_one_of(dir_fd, tool_marks))
		return PROVENANCE_TOOL;
	if ((!among_ignored && name_is_one_of(host_path, build_directories)) ||
	    holds_one_of(dir_fd, build_marks))
		return PROVENANCE_BUILD;
	return PROVENANCE_UNKNOWN;
}

/* Deeper down, such names are those of the copies that a build makes of its resources. */
static bool is_key_beside_products(const char *path)
{
	const char *name = strrchr(path, '/') + 1;

	if (name_list_find(name, strlen(name)) != NAME_SECRET)
		return false;

	scoped_free char *dir = strndup(path, (size_t)(name - 1 - path));
	return !dir || !*dir || provenance_of(dir, false) == PROVENANCE_BUILD;
}

bool is_regenerable(const struct change_list *list, const struct change_side *side,
		    const char *path, enum provenance directory)
{
	if (directory == PROVENANCE_TOOL)
		return true;
	if (S_ISDIR(side->mode))
		return directory == PROVENANCE_BUILD ||
		       provenance_of(path, false) != PROVENANCE_UNKNOWN;
	if (name_is_one_of(path, never_products))
		return false;
	if (name_is_one_of(path, products))
		return true;
	if (directory == PROVENANCE_BUILD)
		return !is_key_beside_products(path) && !database_is(list, side);
	return S_ISREG(side->mode) && content_starts_with(list, side, ELFMAG, SELFMAG);
}
