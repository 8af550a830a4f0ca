#include "fs/server.h"
#include "overlay/ops/paths.h"

void fs_set_witness(struct fs *fs, const struct fs_witness *witness)
{
	fs->witness = witness;
}

/* A run of writes to one file is told once in a while, which is too often to look like a pause. */
#define WRITES_TOLD_EVERY_NS NS_PER_MS

static bool continues_writing(struct change_site site)
{
	struct witnessed_write *last = &serving.last_write;

	if (site.act == FS_WRITE && site.id == last->id && serving.caller_tid == last->caller_tid &&
	    serving.began_ns - last->at_ns < WRITES_TOLD_EVERY_NS)
		return true;

	const bool writes = site.act == FS_WRITE || site.act == FS_OVERWRITE;
	*last = (struct witnessed_write){ writes ? site.id : 0, serving.caller_tid,
					  serving.began_ns };
	return false;
}

struct change_report witness_begin(fuse_req_t request, struct change_site site)
{
	const struct fs *fs = fuse_req_userdata(request);
	const uint32_t tid = site.is_of_mapping ? 0 : (uint32_t)fuse_req_ctx(request)->pid;
	struct change_report report = { fs->witness, { tid, site.act } };
	struct fs_change *change = &report.change;
	bool taken;

	if (site.is_of_mapping)
		serving.caller_tid = 0;
	builds_note_caller(fs);
	if (!report.witness || !(tid || site.is_of_mapping) || !site.id ||
	    continues_writing(site) ||
	    overlay_session_path(fs->overlay, node_of_id(fs, site.id), site.name, &report.path,
				 &taken) < 0)
		return report;
	if (site.to_dir && overlay_session_path(fs->overlay, node_of_id(fs, site.to_dir),
						site.to_name, &report.to, &change->replaces) < 0)
		return report;

	change->path = report.path.data;
	change->to = report.to.data;
	report.ticket = report.witness->intends(report.witness->context, change);
	return report;
}

int witness_end(struct change_report *report, int result)
{
	if (report->ticket && result >= 0)
		report->witness->done(report->witness->context, &report->change, report->ticket);
	buffer_free(&report->path);
	buffer_free(&report->to);
	return result;
}
