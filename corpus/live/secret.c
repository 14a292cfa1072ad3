/*
 * A library for LD_PRELOAD that gives any process $SECRET_MIB MiB of memory marked MADV_DONTDUMP.
 * The file "secret" gets its address.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

__attribute__((constructor)) static void plant_secret(void)
{
	size_t size = strtoul(getenv("SECRET_MIB") ?: "1", NULL, 10) << 20;
	void *secret = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *file = fopen("secret", "w");

	if (secret == MAP_FAILED || madvise(secret, size, MADV_DONTDUMP) || !file)
		err(1, "cannot plant the secret");
	fprintf(file, "%lu\n", (unsigned long)memset(secret, 's', size));
	fclose(file);
}
