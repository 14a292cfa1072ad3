/*
 * A library that starts .NET in the process that loads it, and calls Owners.Guest.Start(). The
 * environment names the host's resolver, the assembly and its configuration.
 */
#include <dlfcn.h>
#include <stdlib.h>

#define LOAD_ASSEMBLY_AND_GET_FUNCTION 5
#define UNMANAGED_CALLERS_ONLY	       ((const char *)-1)
#define JNI_VERSION_1_8		       0x10008

int JNI_OnLoad(void *vm, void *reserved);

int JNI_OnLoad(void *vm, void *reserved)
{
	int (*initialize)(const char *config, void *parameters, void **context);
	int (*get_delegate)(void *context, int kind, void *delegate);
	int (*load)(const char *assembly, const char *type, const char *method,
		    const char *delegate_type, void *reserved, void *function);
	void *resolver = dlopen(getenv("GUEST_RESOLVER"), RTLD_NOW), *context;
	void (*start)(void);

	if (!resolver)
		abort();
	initialize = dlsym(resolver, "hostfxr_initialize_for_runtime_config");
	get_delegate = dlsym(resolver, "hostfxr_get_runtime_delegate");
	if (initialize(getenv("GUEST_CONFIG"), NULL, &context) ||
	    get_delegate(context, LOAD_ASSEMBLY_AND_GET_FUNCTION, &load) ||
	    load(getenv("GUEST_ASSEMBLY"), "Owners.Guest, Owners", "Start", UNMANAGED_CALLERS_ONLY,
		 NULL, &start))
		abort();
	start();
	return JNI_VERSION_1_8;
}
