/* Profiles with known contents, and ways to ask what a profile holds. */
#ifndef TEST_PROFILE_FIXTURE_H
#define TEST_PROFILE_FIXTURE_H

#include "profile/profile.h"
#include "support.h"

enum { TOKEN_OURS = 7, TOKEN_THEIRS = 8, MIXED_TICKS = 1000 };

/* Tiers, inlining, lines, states, two origins, two threads and awkward names. All that belongs to
 * TOKEN_THEIRS has "secret" in its name or source text. Its source file is test_path("app.js"). */
jts_profile *mixed_profile(void);

/* In nanoseconds and calls: main 2 ms, work 5 ms, and work again inside it 3 ms. */
jts_profile *traced_profile(void);

/* "down" calls itself `depth` deep and then "bottom", with one tick at each level. */
jts_profile *deep_profile(size_t depth);

/* A seeded tree of `node_count` nodes, with one tick each. */
jts_profile *wide_profile(size_t node_count);

/* The weight of all nodes whose path ends in "outer;inner", or is just that after a leading "^". */
jts_weight path_weight(const jts_profile *profile, const char *path);

#endif
