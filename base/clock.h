/* clock.h - times as nanoseconds in 64 bits, which covers the years 1678 to 2262. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

/* Clamps a time that is out of range. */
static inline int64_t timespec_to_ns(struct timespec time)
{
	const int64_t limit = INT64_MAX / NS_PER_SECOND - 1;

	if (time.tv_sec > limit || time.tv_sec < -limit)
		return (time.tv_sec < 0 ? -limit : limit) * NS_PER_SECOND;
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec timespec_from_ns(int64_t ns)
{
	int64_t seconds = ns / NS_PER_SECOND, rest = ns % NS_PER_SECOND;

	if (rest < 0)
		return (struct timespec){ seconds - 1, rest + NS_PER_SECOND };
	return (struct timespec){ seconds, rest };
}

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	(void)clock_gettime(clock, &now);
	return timespec_to_ns(now);
}
