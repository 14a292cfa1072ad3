/* A library that threads.c opens after its last collection. */
void addon_hold(void *global, void *local);

void *addon_global;
__thread void *addon_local;

void addon_hold(void *global, void *local)
{
	addon_global = global;
	addon_local = local;
}
