/* The ledger in a document, for `native` and `report`. */
#ifndef NATIVE_PARTS_H
#define NATIVE_PARTS_H

#include "inspector/doc/doc.h"
#include "inspector/stats/ledger.h"

/* "Resident memory: 1.2 GiB", or with "about" if that is an estimate. The caller frees it. */
char *ledger_title(const struct ledger *ledger);

/* Add `resident`, `parts` and the kernel's other figures to the open section, only for programs. */
void show_ledger_keys(struct doc *doc, const struct ledger *ledger, const struct target *target);

/* A table of parts for people. @key, which may be NULL, is for a page's chart. */
void open_parts_table(struct doc *doc, const char *key);
void show_part(struct doc *doc, u64 total, u64 bytes, const char *name);
/* Add a row for each part from @first on that is not empty. */
void show_parts_from(struct doc *doc, const struct ledger *ledger, enum part first);

/* Say what the total leaves out, and what else the container is charged for. */
void say_ledger_notes(struct doc *doc, const struct ledger *ledger, const struct target *target);

/* Add `open_files`. Paths are contents, and are shown only @with_paths. */
void show_open_files(struct doc *doc, const struct target *target, bool with_paths);

#endif
