#include "fs/server.h"
#include "overlay/ops/paths.h"

void fs_set_witness(struct fs *fs, const struct fs_witness *witness)
{
	fs->witness = witness;
}

struct change_report witness_begin(fuse_req_t request, struct change_site site)
{
	const struct fs *fs = fuse_req_userdata(request);
	struct change_report report = { fs->witness,
					{ (uint32_t)fuse_req_ctx(request)->pid, site.act } };
	struct fs_change *change = &report.change;
	bool taken;

	if (!report.witness || !change->tid || !site.id ||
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
