#include "journal/changes/regenerable.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/path.h"
#include "base/text.h"
#include "journal/changes/content.h"
#include "journal/changes/databases.h"
#include "policy/lists/lists.h"

/* Generators sign at the top of a file. */
#define BANNER_BYTES 1024

/* ---- Directories ---- */

static const char *const *const tool_directories = NAMES(
	"node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".output",
	".svelte-kit", ".angular", ".astro", ".docusaurus", ".turbo", ".vite", ".parcel-cache",
	".sass-cache", ".nyc_output", "__pycache__", "__pypackages__", "site-packages", "venv",
	".venv", "*.egg-info", ".eggs", ".tox", ".nox", ".hypothesis", ".mypy_cache",
	".pytest_cache", ".ruff_cache", "htmlcov", "_site", "CMakeFiles", "autom4te.cache", ".deps",
	".libs", ".gradle", ".build", "dist-newstyle", ".stack-work", "zig-out", "zig-cache",
	".zig-cache", ".dart_tool", "elm-stuff", ".cache");
static const char *const *const tool_marks = NAMES(
	"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", ".cargo-checksum.json", "hex_metadata.config",
	"project.assets.json", ".buildinfo", "_next/static", "lcov-report", "coverage-final.json");

/* Globs of whole paths. These are a tool's only within a build directory. */
static const char *const *const tool_parts = NAMES(
	"*/classes", "*/test-classes", "*/generated", "*/generated-*sources", "*/intermediates",
	"*/build/kotlin", "*/build/tmp", "*/build/resources", "*/reports/tests", "*/test-results",
	"*/maven-status", "*/maven-archiver", "*/surefire-reports", "*/meson-private",
	"*/meson-logs", "*/meson-info", "*/meson-uninstalled", "*/Testing/Temporary", "*/_deps",
	"*/.cmake", "*/doctrees", "*/build/bdist.*", "*/build/temp.*", "*/build/lib.*",
	"*/bin/Debug", "*/bin/Release", "*/_build/dev", "*/_build/test", "*/_build/prod",
	"*/_build/default", "*/vendor/bundle");

/* Beside the packages that Go or Composer has installed. */
static const char *const *const package_marks =
	NAMES("../modules.txt", "../composer/installed.json");

static const char *const *const build_marks =
	NAMES("CMakeCache.txt", "build.ninja", "config.status");
static const char *const *const output_directories =
	NAMES("build", "_build", "builddir", "build[-_.]*", "*[-_]build", "cmake-build-*", "dist",
	      "out", "target", "obj", "objs", "coverage");
static const char *const *const mixed_directories = NAMES("bin", "lib", "vendor", "deps");

static const char *name_of(const char *path)
{
	return strrchr(path, '/') + 1;
}

static bool holds_one_of(int dir_fd, const char *const *names)
{
	for (; dir_fd >= 0 && *names; names++)
		if (faccessat(dir_fd, *names, F_OK, AT_EACCESS) == 0)
			return true;
	return false;
}

enum provenance provenance_of(const char *host_path, enum provenance above, bool among_ignored)
{
	const char *name = name_of(host_path);

	if (above == PROVENANCE_TOOL || name_is_one_of(name, tool_directories))
		return PROVENANCE_TOOL;

	scoped_fd dir_fd = path_open(AT_FDCWD, host_path, O_PATH | O_DIRECTORY, 0);
	if (holds_one_of(dir_fd, tool_marks))
		return PROVENANCE_TOOL;
	if (above && (name_is_one_of(host_path, tool_parts) || holds_one_of(dir_fd, package_marks)))
		return PROVENANCE_TOOL;
	if (holds_one_of(dir_fd, build_marks))
		return PROVENANCE_CONFIGURED;
	if (among_ignored)
		return above;
	if (name_is_one_of(name, output_directories))
		return PROVENANCE_OUTPUT;
	return name_is_one_of(name, mixed_directories) ? PROVENANCE_MIXED : PROVENANCE_UNKNOWN;
}

/* ---- Kinds of file ---- */

/* Nobody writes or downloads these, wherever they are. */
static const char *const *const intermediates =
	NAMES("*.[od]", "*.l[oa]", ".*.cmd", "*.gch", "*.gcda", "*.gcno", "*.py[co]", "*.class",
	      "*.rlib", "*.hi", "*.beam", "*.elc", "*.tsbuildinfo", "*.[jt]s.map", "*.[cm]js.map",
	      "*.css.map", ".eslintcache", ".coverage", "compile_commands.json", "config.log",
	      "config.status", ".ninja_log", ".ninja_deps", "out", "a.out");

/* Nor these, in a build directory. */
static const char *const *const bookkeeping =
	NAMES("CMakeCache.txt", "*.ninja", "cmake_install.cmake", "install_manifest.txt",
	      "CTestTestfile.cmake", "DartConfiguration.tcl", "stamp-h?", "libtool", ".gitignore",
	      ".hgignore", "modules.txt", "autoload.php", "lcov.info", ".DS_Store");

static const char *const *const bundles =
	NAMES("*.js", "*.[cm]js", "*.css", "*.d.ts", "*.d.[cm]ts", "*.js.gz", "*.js.br", "*.css.gz",
	      "*.css.br", "*.LICENSE.txt", "*manifest.json", "*.webmanifest");
static const char *const *const media = NAMES("*.png", "*.jp*g", "*.gif", "*.svg", "*.webp",
					      "*.avif", "*.woff*", "*.ttf", "*.eot", "*.wasm");

/* These, and executables, are as often downloaded as built. */
static const char *const *const binaries =
	NAMES("*.a", "*.so", "*.so.[0-9]*", "*.ko", "*.dll", "*.exe", "*.wasm", "*.[jw]ar", "*.whl",
	      "*.gem", "*-[0-9]*.tar.gz", "*-[0-9]*.tgz");
static const char *const *const compiled =
	NAMES("*.[csSm]", "*.cc", "*.cpp", "*.cxx", "*.cu", "*.rs", "*.go", "*.zig", "*.hs", "*.ml",
	      "*.nim", "*.pyx", "*.f90", "*.wat");

static const struct {
	const char *const *products, *const *sources;
} translations[] = {
	{ NAMES("*.js", "*.[cm]js", "*.d.ts", "*.d.[cm]ts"),
	  NAMES("*.[jt]s", "*.[jt]sx", "*.[cm]ts", "*.coffee", "*.vue", "*.svelte") },
	{ NAMES("*.css"), NAMES("*.css", "*.s[ac]ss", "*.less") },
	{ NAMES("*.html", "*.pdf"), NAMES("*.html", "*.md", "*.rst", "*.adoc", "*.tex") },
	{ NAMES("*.aux", "*.bbl", "*.blg", "*.fls", "*.fdb_latexmk", "*.log", "*.out", "*.toc"),
	  NAMES("*.tex") },
};

static const char *const *const databases = NAMES("*.db", "*.db-*", "*.sqlite*");

/* ---- Evidence ---- */

static bool is_secret(const char *name)
{
	return name_is_one_of(name, NAMES(".env", ".env.*", "*.tfstate*")) ||
	       name_list_find(name, strlen(name)) == NAME_SECRET;
}

/* Deeper down in a tool's tree, a secret's name is that of some package's fixture. */
static bool is_at_top_of_tool_tree(const char *path)
{
	scoped_free char *dir = strndup(path, (size_t)(name_of(path) - 1 - path));

	return !dir || !*dir || provenance_of(dir, PROVENANCE_UNKNOWN, true) == PROVENANCE_TOOL;
}

static int keep_banner(const char *data, size_t size, void *banner)
{
	memcpy(banner, data, MIN(size, BANNER_BYTES));
	return 1;
}

static bool says_it_is_generated(const struct change_list *list, const struct change_side *side)
{
	char banner[BANNER_BYTES + 1] = "";

	(void)content_stream(list, side, keep_banner, banner);
	return strstr(banner, "@generated") || strstr(banner, "\"__esModule\"") ||
	       strstr(banner, "<meta name=\"generator\"") || strcasestr(banner, "autogenerated") ||
	       (strcasestr(banner, "generated") && strcasestr(banner, "do not edit"));
}

/* As bundlers name a file after its content: "logo.5d5d9eef.svg", "assets/logo-CHdo91hT.svg". */
static bool has_hash_in_name(const char *path)
{
	const char *name = name_of(path), *suffix = strrchr(name, '.'), *start = suffix;

	while (start > name && strchr("0123456789abcdef", start[-1]))
		start--;
	if (suffix - start >= 8 && start + strspn(start, "0123456789") < suffix)
		return true;
	return name_is_one_of(path, NAMES("*/assets/*")) &&
	       name_is_one_of(name, NAMES("*-????????.*"));
}

/* "libz.so.1", "z-1.2.jar" and "z" are all built by a project that has a "z.c", or says "z". */
static bool is_built_here(struct sources *sources, const char *name)
{
	char stem[NAME_MAX + 1];
	size_t length = 0;

	while (length < NAME_MAX && name[length] && name[length] != '.' &&
	       !(name[length] == '-' && strspn(name + length + 1, "0123456789") > 0))
		length++;
	*(char *)mempcpy(stem, name, length) = '\0';

	const char *bare = after_prefix(stem, "lib") ?: stem;
	if (sources_mention(sources, name) || sources_mention(sources, stem) ||
	    sources_mention(sources, bare) || sources_have_stem(sources, bare, compiled))
		return true;

	/* Python's packages are named with dashes, and their files with underscores. */
	for (char *at = stem; (at = strchr(at, '_'));)
		*at = '-';
	return sources_mention(sources, stem);
}

static bool is_translation(struct sources *sources, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(translations); i++)
		if (name_is_one_of(name, translations[i].products) &&
		    sources_have_stem(sources, name, translations[i].sources))
			return true;
	return false;
}

static bool is_overwritten(const struct change *change)
{
	return change->kind == CHANGE_MODIFIED && !change->from;
}

/* Who reads a file and then writes it is editing it. A build has no use for its last result. */
static bool is_made_again(const struct change_list *list, const struct change *change)
{
	struct fingerprint read;

	return is_overwritten(change) &&
	       store_get_read(list->source.store, change->host_path, &read) == -ENOENT;
}

/* What counts only where the directory is for a build's output alone. */
static bool is_output(struct sources *sources, const struct change *change, const char *path,
		      enum provenance directory)
{
	const char *name = name_of(path);

	if (S_ISLNK(change->before->mode) || name_is_one_of(name, bundles) ||
	    (name_is_one_of(name, media) && has_hash_in_name(path)) ||
	    is_made_again(sources->list, change))
		return true;
	return directory == PROVENANCE_CONFIGURED &&
	       (sources_mention(sources, name) ||
		sources_have_stem(sources, name, NAMES("*.in", "*.am", "*.cmake")));
}

bool is_regenerable(struct sources *sources, const struct change *change, const char *path,
		    enum provenance directory)
{
	const struct change_list *list = sources->list;
	const struct change_side *side = change->before;
	const char *name = name_of(path);

	if (S_ISDIR(side->mode)) {
		/* Under another name in the workspace, the user still has all that it holds. */
		const enum provenance own = provenance_of(path, directory, directory);

		return own == PROVENANCE_TOOL || (own && change->place == PLACE_WORKSPACE);
	}
	if (directory == PROVENANCE_TOOL)
		return !is_secret(name) || !is_at_top_of_tool_tree(path);
	if (is_secret(name) || name_is_one_of(name, databases))
		return directory && sources_have_copy(sources, name, side);
	if (name_is_one_of(name, intermediates))
		return true;
	if (name_is_one_of(name, binaries) ||
	    (S_ISREG(side->mode) && content_starts_with(list, side, ELFMAG, SELFMAG)))
		return directory == PROVENANCE_CONFIGURED || is_overwritten(change) ||
		       is_built_here(sources, name) ||
		       (directory && sources_have_copy(sources, name, side));
	if (directory == PROVENANCE_UNKNOWN || database_is(list, side))
		return false;
	if (side->size == 0 || name_is_one_of(name, bookkeeping) ||
	    (directory >= PROVENANCE_OUTPUT && is_output(sources, change, path, directory)))
		return true;
	return says_it_is_generated(list, side) || sources_have_target(sources, name) ||
	       is_translation(sources, name) || sources_have_copy(sources, name, side);
}
