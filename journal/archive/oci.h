/* oci.h - changes as a layer of an OCI image: a plain tar from "/", with whiteouts. */
#pragma once

#include "journal/archive/flat.h"

/* Who owns, in the image, what the user owns here. */
struct oci_owner {
	uid_t uid;
	gid_t gid;
};

int oci_write(const struct flat_list *flat, struct oci_owner owner, int fd, struct error *err);
