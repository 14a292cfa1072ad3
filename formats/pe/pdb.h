/* Portable PDBs, which map the IL of each method to lines. They are laid out as metadata is. */
#ifndef PE_PDB_H
#define PE_PDB_H

#include "formats/pe/metadata.h"
#include "formats/pe/pe.h"

/* False unless @bytes are the PDB that @codeview names. */
bool pdb_parse(struct metadata *pdb, struct cursor bytes, const struct pe_codeview *codeview);

/* Unpack the data of a PE_DEBUG_EMBEDDED_PDB entry into @arena; failed if it is damaged. */
struct cursor pdb_unpack(struct cursor embedded, struct arena *arena);

/*
 * The line of the statement that has the IL at @offset in MethodDef @row, or 0. The name of its file
 * is appended to @file, without folders.
 */
u32 pdb_line(const struct metadata *pdb, u32 row, u32 offset, struct strbuf *file);
/* Whether the compiler added the IL at @offset. If so, that stretch is from @start up to @end. */
bool pdb_is_hidden(const struct metadata *pdb, u32 row, u32 offset, u32 *start, u32 *end);

#endif
