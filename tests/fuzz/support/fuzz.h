/* What the libFuzzer programs share. */
#ifndef FUZZ_SUPPORT_FUZZ_H
#define FUZZ_SUPPORT_FUZZ_H

#include "inspector/cli/session.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed);

/* While it is set, it is told of each load that the inspector makes, and of the hook's frame. */
extern void (*load_tracer)(const void *address, u64 size, const u64 *frame);

/*
 * Run the commands of @script, which '|' separates, in @session, or on their own if that is NULL.
 * Aborts unless each ends as promised, and what it writes as JSON is JSON.
 */
void run_script(const char *script, struct session *session);

#endif
