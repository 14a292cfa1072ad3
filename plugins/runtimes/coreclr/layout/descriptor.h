/*
 * The runtime's contract descriptor: a JSON text with the offsets of its structures, its constants
 * and the versions of its contracts, and an array with the addresses of its globals. A contract is
 * the way in which one part of the runtime is to be read. All of it is untrusted input.
 */
#ifndef LAYOUT_DESCRIPTOR_H
#define LAYOUT_DESCRIPTOR_H

#include "inspector/target/module.h"

#define DESCRIPTOR_MAGIC "DNCCDAC"

struct clr_descriptor {
	struct json_t *root;	/* NULL if the text is damaged */
	struct cursor pointers; /* empty if the dump lacks them */
	struct target *target;
	bool from_file;
};

enum stated {
	UNSTATED,
	STATED,
	MALFORMED,
};

/*
 * Look in @data, the runtime's static data, and then in the file of @library if that is shown to be
 * the dump's. @library may be NULL. Only a descriptor that was found needs to be freed.
 */
bool clr_descriptor_find(struct clr_descriptor *descriptor, struct target *target,
			 struct range data, struct module *library);
/* The same for the descriptor of the part @name, such as "GC". False if it is damaged, too. */
bool clr_descriptor_find_part(struct clr_descriptor *part, const struct clr_descriptor *whole,
			      const char *name);
/* Set descriptor->root, and say whether that could be done. */
bool clr_descriptor_parse(struct clr_descriptor *descriptor, struct cursor text);
void clr_descriptor_free(struct clr_descriptor *descriptor);

/*
 * @name has @len bytes. It is "Type.Field" for an offset, "Type.!" for a size, or else a global, whose
 * value is a constant or the address of a variable.
 */
enum stated clr_descriptor_number(const struct clr_descriptor *descriptor, const char *name,
				  size_t len, u64 *value);
/* The text of a global; "" if there is none. */
const char *clr_descriptor_string(const struct clr_descriptor *descriptor, const char *name);

/* Such as "2" or "c1", or "none". */
struct contract_version {
	char text[16];
};

struct contract_version clr_descriptor_contract(const struct clr_descriptor *descriptor,
						const char *name);

#endif
