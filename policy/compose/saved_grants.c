#include "policy/compose/saved_grants.h"

#include <string.h>
#include <sys/file.h>

#include "base/path.h"
#include "base/replace.h"
#include "policy/compose/sources.h"
#include "policy/compose/statement.h"
#include "policy/load/inifile.h"
#include "policy/load/resolve.h"

#define PREAMBLE "# Written by 'scratchfs grant --always' and 'scratchfs allow --always'.\n"

struct saved_grants_file {
	struct buffer path, text;
	int dir_fd; /* locked */
};

struct grant_search {
	const char *workspace;
	const struct setting *wanted;
	bool applies;
	unsigned heading_line; /* of the section being read */
	unsigned first, last;  /* the lines to drop; 0 if it was not found */
};

static void saved_grants_close(struct saved_grants_file *file)
{
	buffer_free(&file->path);
	buffer_free(&file->text);
	close_fd_at(&file->dir_fd);
}

static int saved_grants_open(struct saved_grants_file *file, struct error *err)
{
	scoped_buffer written = { 0 };

	if (resolve_config(SAVED_GRANTS_NAME, &written, err) < 0)
		return error_result(err);

	int r = resolve_path(written.data, RESOLVE_ALL, &file->path);
	if (r < 0)
		return error_set(err, r, "resolve '%s': %m", written.data);

	const char *path = file->path.data;
	scoped_free char *dir = strndup(path, (size_t)(strrchr(path, '/') + 1 - path));
	r = dir ? resolve_make_dirs(dir) : -ENOMEM;
	file->dir_fd = r < 0 ? r : path_open(AT_FDCWD, dir, O_RDONLY | O_DIRECTORY, 0);
	if (file->dir_fd < 0 || flock(file->dir_fd, LOCK_EX) < 0)
		return error_set(err, file->dir_fd < 0 ? file->dir_fd : errno,
				 "open the directory of '%s': %m", path);

	r = inifile_read(path, &file->text, err);
	if (r != -ENOENT)
		return r;
	return buffer_add_string(&file->text, PREAMBLE) < 0 ? error_no_memory(err) : 0;
}

static int saved_grants_save(const struct saved_grants_file *file, struct error *err)
{
	int r = replace_file(file->dir_fd, strrchr(file->path.data, '/') + 1, file->text.data,
			     file->text.size);

	return r < 0 ? error_set(err, r, "write '%s': %m", file->path.data) : 1;
}

static int match_entry(void *context, const struct inifile_entry *entry, struct error *err)
{
	struct grant_search *search = context;
	struct statement statement = { search->wanted->key, entry->value, SOURCE_SAVED, "",
				       search->workspace };
	scoped_settings said = { 0 };

	if (!entry->name) {
		int r = source_section_applies(entry->section, search->workspace, err);

		search->applies = r > 0;
		search->heading_line = entry->line;
		return r < 0 ? r : 0;
	}

	/* The heading goes too, unless more stands under it. */
	if (search->last > search->heading_line)
		search->first = search->last;
	if (search->last || !search->applies || setting_key_find(entry->name) != statement.key)
		return 0;
	if (statement_interpret(&statement, &said, err) < 0)
		return error_result(err);
	if (settings_find(&said, search->wanted)) {
		search->last = entry->line;
		search->first = entry->line - (entry->line == search->heading_line + 1);
	}
	return 0;
}

/* Returns 1 or 0. */
static int find(const struct saved_grants_file *file, const char *workspace,
		const struct setting *wanted, struct grant_search *ret, struct error *err)
{
	*ret = (struct grant_search){ workspace, wanted };
	return inifile_parse(file->path.data, &file->text, match_entry, ret, err) ?: ret->last > 0;
}

static const char *quote_for(const char *text)
{
	return strchr(text, '"') ? "'" : "\"";
}

static int add_entry(struct buffer *text, const char *workspace, const struct setting *setting)
{
	const char *quote = quote_for(setting->operand);
	int r = buffer_printf(text, "%s[workspace %s%s%s]\n%s = %s",
			      text->size && text->data[text->size - 1] != '\n' ? "\n" : "",
			      quote_for(workspace), workspace, quote_for(workspace),
			      setting_key_name(setting->key), quote);

	for (const char *at = setting->value; r == 0 && *at; at++)
		r = buffer_printf(text, "%s%c",
				  setting_is_path(setting->key) && strchr("*?[", *at) ? "\\" : "",
				  *at);
	if (r == 0 && (setting->glob || setting->makes_dir))
		r = path_append(text, setting->glob ?: "");
	return r ?: buffer_printf(text, "%s\n", quote);
}

int saved_grants_add(const char *workspace, const struct setting *setting, struct error *err)
{
	scoped(saved_grants_close) struct saved_grants_file file = { .dir_fd = -1 };
	struct grant_search search;

	int r = saved_grants_open(&file, err) ?: find(&file, workspace, setting, &search, err);
	if (r != 0)
		return r < 0 ? r : 0;
	if (add_entry(&file.text, workspace, setting) < 0)
		return error_no_memory(err);
	if (strpbrk(workspace, "\r\n") || strpbrk(setting->operand, "\r\n") ||
	    find(&file, workspace, setting, &search, err) <= 0) {
		error_because(err, "cannot_be_saved");
		return error_set(err, EINVAL, "'%s' for '%s' cannot be written in an INI file",
				 setting->operand, workspace);
	}
	return saved_grants_save(&file, err);
}

static char *start_of_line(char *text, unsigned line)
{
	for (; line > 1 && *text; line--) {
		text += strcspn(text, "\r\n");
		text += *text == '\r';
		text += *text == '\n';
	}
	return text;
}

int saved_grants_remove(const char *workspace, const struct setting *setting, struct error *err)
{
	scoped(saved_grants_close) struct saved_grants_file file = { .dir_fd = -1 };
	struct grant_search search;
	bool removed = false;
	int r;

	if (saved_grants_open(&file, err) < 0)
		return error_result(err);
	while ((r = find(&file, workspace, setting, &search, err)) > 0) {
		char *start = start_of_line(file.text.data, search.first);
		const char *end = start_of_line(file.text.data, search.last + 1);

		memmove(start, end, strlen(end) + 1);
		buffer_truncate(&file.text, strlen(file.text.data));
		removed = true;
	}
	return r < 0 || !removed ? r : saved_grants_save(&file, err);
}

int saved_grants_read(const char *workspace, struct settings *list, struct error *err)
{
	return source_read(SOURCE_SAVED, &(struct policy_request){ workspace },
			   &(struct settings){ 0 }, list, err);
}
