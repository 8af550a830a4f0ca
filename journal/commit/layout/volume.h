/* volume.h - how far a rename can reach. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Files can be renamed between directories that agree in both: Btrfs has subvolumes. */
struct volume {
	uint64_t mount, device;
};

int volume_of(int fd, struct volume *ret);

static inline bool volume_equal(struct volume a, struct volume b)
{
	return a.mount == b.mount && a.device == b.device;
}
