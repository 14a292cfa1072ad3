/*
 * The `dotnet` command for a runtime that was assembled from NuGet's packs, which have none. The
 * host library does all the work, and finds the runtime beside argv[0].
 */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = dlopen("libhostfxr.so", RTLD_NOW);
	int (*run)(int argc, char **argv) = library ? dlsym(library, "hostfxr_main") : NULL;

	if (run)
		return run(argc, argv);
	fprintf(stderr, "dotnet: %s\n", dlerror());
	return 1;
}
