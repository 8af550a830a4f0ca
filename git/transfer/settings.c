/* Git makes the session's settings in a private copy of the real file. See git/config/carried.h. */
#include "git/config/carried.h"
#include "git/transfer/transfer.h"

static int edit_copy(const struct carried_settings *carried, const struct scratch *scratch,
		     struct error *err)
{
	const struct git git = { scratch->path, "/dev/null" };

	int r = scratch_write(scratch->fd, "config", carried->text.data, carried->text.size);
	for (size_t i = 0; r == 0 && i < carried->keys.count; i++)
		if (git_settings_get(&carried->real, carried->keys.items[i]))
			r = git_run(&git, NULL, err, "config", "--file", "config", "--unset-all",
				    "--", carried->keys.items[i]);
	for (size_t i = 0; r == 0 && i < carried->edited.count; i++) {
		const struct git_setting *setting = &carried->edited.items[i];

		if (string_list_has(&carried->keys, setting->key))
			r = git_run(&git, NULL, err, "config", "--file", "config", "--add", "--",
				    setting->key, setting->value);
	}
	return r;
}

static int write_settings(struct plan *plan, const char *path,
			  const struct carried_settings *carried, int scratch_fd, struct error *err)
{
	scoped_buffer text = { 0 }, lock = { 0 };
	scoped_scratch scratch = { 0 };

	int r = scratch_open(scratch_fd, &scratch, err) ?: edit_copy(carried, &scratch, err);
	r = r ?: git_host_read(scratch.fd, "config", &text);
	if (r < 0)
		return err->code ? error_wrap(err, "change '%s'", path)
				 : error_set(err, r, "change '%s': %m", path);
	if (buffer_printf(&lock, "%s" GIT_LOCK_SUFFIX, path) < 0 ||
	    plan_add_lock(plan, lock.data) < 0 ||
	    plan_add_file(plan, path, text.data, text.size, &carried->host, 0) < 0)
		return error_no_memory(err);
	return 0;
}

int settings_carry(struct plan *plan, const struct git_options *options, struct error *err)
{
	for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		scoped_carried_settings carried = { 0 };

		if (step->fate != FATE_APPLY ||
		    !carried_settings_find(plan->changes, step->change, &carried))
			continue;
		step->fate = FATE_DROP;
		if (options->purpose == GIT_TO_COMMIT && carried.keys.count > 0 &&
		    write_settings(plan, step->change->path, &carried, options->scratch_fd, err) <
			    0)
			return error_result(err);
	}
	return 0;
}
