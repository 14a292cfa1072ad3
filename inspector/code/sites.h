/* From operations to the sites that users see. */
#ifndef CODE_SITES_H
#define CODE_SITES_H

#include "inspector/code/code.h"
#include "inspector/code/listing.h"

struct finding {
	enum use_role role;
	u32 at; /* the operation */
	bool at_start, nested;
};

struct finding_vec VEC_OF(struct finding);

enum start {
	START_UNKNOWN,
	START_NEVER,
	START_OF_OBJECT, /* a constructor, or a private method that only those call */
	START_OF_CLASS,
};

enum start member_start(struct listing *listing, u32 member);

/* Append @site unless one of its role, method, line and callee is there. */
void uses_add(struct uses *uses, const struct site *site);
/* Sort @findings, which is freed, and make a site of each that differs from the others. */
void findings_to_uses(struct listing *listing, struct finding_vec *findings, struct uses *uses);

#endif
