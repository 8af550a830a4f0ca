/* profiles.h - finding a profile's text: the user's own, or one built into the executable. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct shipped_profile {
	const char *name;
	const char *text;
};

/* Generated from profiles/. Ends with an empty entry. */
extern const struct shipped_profile shipped_profiles[];

/* Fills two empty buffers: the text, and its place in words. `name` has passed value_name(). */
int profile_read(const char *name, struct buffer *text, struct buffer *place, struct error *err);
