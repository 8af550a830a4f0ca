#include "tools/review/prism.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/io.h"

#define COMPONENT_BYTES_MAX ((size_t)1 << 20)

/* Each comes after those that it builds on. page/languages.js says which files they are for. */
static const char *const components[] = {
	"core",
	"markup",
	"css",
	"clike",
	"javascript",
	"typescript",
	"jsx",
	"tsx",
	"bash",
	"c",
	"cpp",
	"cmake",
	"csharp",
	"dart",
	"diff",
	"docker",
	"elixir",
	"go",
	"graphql",
	"groovy",
	"haskell",
	"hcl",
	"ini",
	"java",
	"json",
	"kotlin",
	"lua",
	"makefile",
	"yaml",
	"markdown",
	"markup-templating",
	"nix",
	"perl",
	"php",
	"protobuf",
	"python",
	"r",
	"ruby",
	"rust",
	"scala",
	"scss",
	"sql",
	"swift",
	"toml",
	"zig",
};

/* Where a distribution and where npm put it, from one of $XDG_DATA_DIRS. */
static const char *const places[] = { "nodejs", "../lib/node_modules" };

static int open_components(void)
{
	const char *given = getenv("XDG_DATA_DIRS");
	scoped_free char *copy = strdup(given && *given ? given : "/usr/local/share:/usr/share");

	for (char *rest = copy, *base; (base = strsep(&rest, ":"));) {
		for (size_t i = 0; base[0] == '/' && i < ARRAY_SIZE(places); i++) {
			scoped_buffer path = { 0 };

			if (buffer_printf(&path, "%s/%s/prismjs/components", base, places[i]) < 0)
				return -ENOMEM;

			int fd = open(path.data, O_PATH | O_DIRECTORY | O_CLOEXEC);
			if (fd >= 0)
				return fd;
		}
	}
	return -ENOENT;
}

static int add_component(int dir_fd, const char *component, struct buffer *source)
{
	char name[64];

	(void)snprintf(name, sizeof(name), "prism-%s.min.js", component);

	scoped_fd fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();
	return io_read_all(fd, COMPONENT_BYTES_MAX, source) ?: buffer_add_string(source, ";\n");
}

int prism_read(struct buffer *source)
{
	const size_t start = source->size;
	scoped_fd dir_fd = open_components();
	int r = dir_fd < 0 ? dir_fd : 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(components); i++)
		r = add_component(dir_fd, components[i], source);
	if (r < 0)
		buffer_truncate(source, start);
	return r;
}
