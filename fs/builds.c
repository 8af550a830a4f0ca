/*
 * Builds that go by modification times. One is about to start when a build tool's executable is
 * looked up, and what the processes beneath that tool write are its products.
 */
#include "overlay/tree/builds.h"

#include "base/process.h"
#include "fs/server.h"
#include "fs/sources.h"

#define BUILD_DEPTH_MAX 64

/* A thread's id is not used again much sooner. */
#define CALLER_KNOWN_NS (250 * NS_PER_MS)

static bool is_in_build(const struct fs *fs, pid_t pid)
{
	struct process_stat process;

	for (int depth = 0; depth < BUILD_DEPTH_MAX; depth++, pid = process.parent) {
		if (pid <= 1 || !process_read_stat(fs->proc_fd, pid, &process))
			return false;
		if (builds_name_tool(process.name))
			return true;
	}
	return false;
}

void builds_note_caller(const struct fs *fs)
{
	struct known_writer *known = &serving.last_writer;

	if (serving.caller_tid == 0) {
		builds_set_writer(WRITER_UNKNOWN);
		return;
	}
	if (fs->has_built && (known->caller_tid != serving.caller_tid ||
			      serving.began_ns - known->at_ns > CALLER_KNOWN_NS))
		*known = (struct known_writer){ serving.caller_tid,
						is_in_build(fs, (pid_t)serving.caller_tid),
						serving.began_ns };
	builds_set_writer(known->is_in_build ? WRITER_BUILD : WRITER_OTHER);
}

static void drop_attributes(void *fs, const struct node *node)
{
	(void)drop_cached(fs, id_of_node(fs, node), CACHED_ATTRIBUTES);
}

void builds_prepare(struct fs *fs, const char *name, const struct lookup_result *found)
{
	if (!found->node || !builds_is_tool(name, found->st.st_mode) ||
	    is_in_build(fs, (pid_t)serving.caller_tid))
		return;
	fs->has_built = true;
	if (serving.began_ns < fs->walk_holds_until_ns || !overlay_has_workspace_rows(fs->overlay))
		return;

	/* A shell looks a program up several times, and no build is quicker than this walk. */
	const int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	const int64_t host_ns = sources_latest_host_write_ns(fs->overlay);
	fs->walk_holds_until_ns =
		clock_ns(CLOCK_MONOTONIC) + clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	if (host_ns != fs->host_write_ns &&
	    sources_bring_forward(fs->overlay, host_ns, drop_attributes, fs) == 0)
		fs->host_write_ns = host_ns;
}
