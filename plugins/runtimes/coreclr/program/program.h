/* The assemblies that are the program's own, and their code. */
#ifndef CORECLR_PROGRAM_H
#define CORECLR_PROGRAM_H

#include "plugins/runtimes/coreclr/vm/clr.h"

/* origin.c */

/* Fill clr->modules, and set is_programs in each. */
void clr_find_program(struct clr *clr);
bool clr_type_is_programs(struct heap *heap, struct type *type);
bool clr_method_is_programs(struct heap *heap, const struct place *place);

/* Can its PE headers be read? None of these warns. */
bool clr_has_image(struct clr *clr, struct clr_module *module);
/* An entry of the module's debug directory, and its data; failed if there is none. */
struct cursor clr_debug_data(struct clr *clr, struct clr_module *module, enum pe_debug_kind kind,
			     struct pe_debug_entry *entry);
bool clr_codeview(struct clr *clr, struct clr_module *module, struct pe_codeview *codeview);

/* code.c */

/* The PDB that is embedded in @module or lies beside it, or NULL. Sets module->pdb. */
const struct metadata *clr_module_pdb(struct clr *clr, struct clr_module *module);
extern const struct code_ops clr_code_ops;

#endif
