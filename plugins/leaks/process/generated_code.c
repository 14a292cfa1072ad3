/*
 * Assemblies or classes that are generated again and again, and that are not unloaded. They lie
 * outside the heap, which has only a small object for each, so this is a finding at any size.
 */
#include <ctype.h>

#include "inspector/base/strmap.h"
#include "inspector/diagnosis/suspects.h"
#include "inspector/heap/classes.h"
#include "plugins/leaks/metadata.h"

/* A program may well generate a few dozen, or load some copies of a plugin. */
#define MANY_COPIES 100
/* No program is built from this many assemblies, or has this many classes that differ by a number. */
#define MANY_ASSEMBLIES 1000
#define MANY_CLASSES	1000
/* A large service may have a proxy for each of its interfaces, so it takes more to be sure. */
#define SURE_CLASSES 2000
/* Naming a class is slow, so first sample one class in this many. */
#define CLASS_STRIDE 32

#define JAVA_CLASS   "java.lang.Class"
#define DOTNET_CLASS "System.RuntimeType"
/* Assembly.Load() of bytes and Assembly.LoadFile() make one for each assembly. */
#define OWN_CONTEXT "System.Runtime.Loader.IndividualAssemblyLoadContext"
#define ASSEMBLY    "System.Reflection.RuntimeAssembly"

static const struct generator {
	const char *prefix; /* of the types that it makes; for classes, any part of their names */
	const char *name, *fix;
	struct adder adders[MAX_ADDERS];
} generators[] = {
	{ "Microsoft.Xml.Serialization.GeneratedAssembly.",
	  "XmlSerializer",
	  "Make each XmlSerializer once and keep it. Only those made from a type alone are cached.",
	  { { "System.Xml.Serialization.XmlSerializer" } } },
	{ "Castle.Proxies.",
	  "Castle's ProxyGenerator",
	  "Make one ProxyGenerator and keep it.",
	  { { "Castle.DynamicProxy.ProxyGenerator" } } },
	{ "Submission#",
	  "C# scripting",
	  "Compile each script once and keep its delegate.",
	  { { "Microsoft.CodeAnalysis.CSharp.Scripting.CSharpScript", "*" } } },
	{ "",
	  NULL,
	  "Generate or load the code once and keep it, or use a collectible AssemblyLoadContext.",
	  { { "System.Reflection.Emit.AssemblyBuilder", "DefineDynamicAssembly" },
	    { "System.Reflection.Assembly", "Load*" },
	    { "System.Runtime.Loader.AssemblyLoadContext", "LoadFrom*" } } },
};

static const struct generator class_generators[] = {
	{ "CGLIB$$",
	  "CGLIB",
	  "Generate each proxy class once: leave the Enhancer's cache on, and give its CallbackFilter equals() and hashCode().",
	  { { NULL, "setSuperclass" } } },
	{ "$ByteBuddy$",
	  "Byte Buddy",
	  "Generate each class once and keep it, as in a TypeCache.",
	  { { "net.bytebuddy.ByteBuddy" } } },
	{ "_$$_jvst",
	  "Javassist",
	  "Generate each proxy class once, and leave the ProxyFactory's cache on.",
	  { { "javassist.util.proxy.ProxyFactory" } } },
	{ "$Proxy",
	  "java.lang.reflect.Proxy",
	  "Each interface list creates a proxy class per loader; use fewer of both.",
	  { { "java.lang.reflect.Proxy", "newProxyInstance" } } },
	{ "$$Lambda",
	  "LambdaMetafactory",
	  "Make each lambda's class once, and keep its call site.",
	  { { "java.lang.invoke.LambdaMetafactory", "*" } } },
	{ "",
	  NULL,
	  "Generate each class once and keep it, or define it where it can be unloaded.",
	  { { NULL, "defineClass" }, { NULL, "defineHiddenClass" }, { NULL, "DefineType" } } },
};

/* Find the most common name among the types that have a RuntimeType, and return its count. */
static u64 count_copies(struct suspect *suspect)
{
	struct heap *heap = suspect->heap;
	struct u32_vec nodes = {};
	struct strmap copies = {};
	struct object object;
	u64 most = 0;
	s64 handle;

	suspect_find_nodes(suspect, DOTNET_CLASS, &nodes);
	vec_for_each(node, &nodes) {
		struct type *type;
		const char *name;
		u64 count;

		node_object(heap->analysis.graph, *node, &object);
		type = object_get_number(heap, &object, "m_handle", &handle)
			       ? heap_type(heap, handle)
			       : NULL;
		if (!type || type->keeps)
			continue;
		name = type_name(heap, type);
		count = ++strmap_add(&copies, name)->value;
		if (count > most || (count == most && strcmp(name, suspect->type) < 0)) {
			most = count;
			suspect->type = name;
		}
	}
	strmap_free(&copies);
	vec_free(&nodes);
	return most;
}

/* 0 if they are few. */
static u64 count_many(struct heap *heap, const char *name)
{
	u64 count = 0;

	for_each_type(type, heap)
		if (type->count >= MANY_COPIES && !strcmp(type_name(heap, type), name))
			count += type->count;
	return count;
}

static void tell_source(struct suspect *suspect, const struct generator *generator)
{
	static const struct adder loads[MAX_ADDERS] = { { "System.Reflection.Assembly", "Load" },
							{ "System.Reflection.Assembly",
							  "LoadFile" } };
	bool loaded =
		!generator->name && count_many(suspect->heap, OWN_CONTEXT) > suspect->count / 2;

	if (loaded)
		suspect_add_evidence(
			suspect, "They come from Assembly.Load(byte[]) or Assembly.LoadFile().");
	suspect->fix = generator->fix;
	suspect_add_callers(suspect, loaded ? loads : generator->adders);
}

/* Each may have types of other names, or none that the program has reflected on. */
static bool find_any_assemblies(struct suspect *suspect)
{
	struct u32_vec nodes = {};
	struct object assembly, allocator;

	suspect->count = 0;
	suspect_find_nodes(suspect, ASSEMBLY, &nodes);
	/* A collectible one has its LoaderAllocator there. */
	vec_for_each(node, &nodes) {
		node_object(suspect->heap->analysis.graph, *node, &assembly);
		suspect->count +=
			!object_get_object(suspect->heap, &assembly, "m_syncRoot", &allocator) ||
			!type_is(suspect->heap, allocator.type,
				 "System.Reflection.LoaderAllocator");
	}
	vec_free(&nodes);
	if (suspect->count < MANY_ASSEMBLIES)
		return false;
	suspect->type = ASSEMBLY;
	suspect->what = suspect_text(suspect, "%s assemblies stay loaded, outside the managed heap",
				     format_count(suspect->count).text);
	suspect_add_evidence(suspect, "They are not collectible, so .NET never unloads them.");
	tell_source(suspect, &generators[ARRAY_SIZE(generators) - 1]);
	suspect_add_metadata(suspect, 1, 1);
	return true;
}

static bool find_dynamic_assemblies(struct suspect *suspect)
{
	const struct generator *generator = generators;
	u64 assemblies = count_many(suspect->heap, ASSEMBLY);
	u64 copies = assemblies ? count_copies(suspect) : 0;

	suspect->count = MIN(assemblies, copies);
	if (suspect->count < MANY_COPIES)
		return assemblies >= MANY_ASSEMBLIES && find_any_assemblies(suspect);
	while (!starts_with(suspect->type, generator->prefix))
		generator++;
	suspect->what =
		suspect_text(suspect, "%s assemblies %s %s stay loaded, outside the managed heap",
			     format_count(suspect->count).text,
			     generator->name ? "generated by" : "with a copy each of",
			     generator->name ?: suspect->type);
	suspect_add_evidence(suspect, "They define the same types, and .NET never unloads them.");
	tell_source(suspect, generator);
	suspect_add_metadata(suspect, suspect->count, assemblies);
	return true;
}

/* Append @name with a '*' for each number, hash or random word. */
static void add_stem(struct strbuf *out, const char *name)
{
	static const char random_after[] = "$ByteBuddy$";
	const char *end = strstr(name, random_after);

	end = end ? end + strlen(random_after) : name + strlen(name);
	while (name < end) {
		size_t length = 0, letters = 0, hex = strspn(name, "0123456789abcdefx");

		while (isalnum((u8)name[length]))
			length++;
		while (isalpha((u8)name[letters]))
			letters++;
		if (!length)
			letters = length = 1;
		strbuf_add(out, name, letters < length && hex >= length ? 0 : letters);
		strbuf_puts(out, letters < length ? "*" : "");
		name += length;
	}
	strbuf_puts(out, *end ? "*" : "");
}

/* The runtime makes these for reflection and method handles, and Clojure one for each function. */
static bool is_routine(const char *name)
{
	static const char *const prefixes[] = { "java.lang.invoke.", "jdk.internal.reflect.",
						"sun.reflect.", "System.", NULL };

	return name_has_prefix(name, prefixes) || strstr(name, "$fn__") || strstr(name, "$eval");
}

/* The stem of one of the live classes, or "". */
static const char *stem_of(struct heap *heap, u32 node, struct strbuf *stem)
{
	const struct graph *graph = heap->analysis.graph;
	const struct class_ops *ops = heap->runtime.ops->classes;
	struct strbuf name = {};
	struct object object;
	u64 key;

	stem->len = 0;
	node_object(graph, node, &object);
	if (node < graph->tier_end[TIER_GUESSED] && ops->class_of(heap, &object, &key)) {
		ops->name_class(heap, key, &name);
		if (!is_routine(strbuf_text(&name)) && !strchr(strbuf_text(&name), '<'))
			add_stem(stem, strbuf_text(&name));
	}
	strbuf_free(&name);
	return strbuf_text(stem);
}

/* The stem that most of a sample of the classes have, if that may be MANY_CLASSES; or NULL. */
static const char *usual_stem(struct suspect *suspect, const struct u32_vec *classes)
{
	const char *usual = NULL;
	struct strmap counts = {};
	struct strbuf stem = {};
	u64 most = MANY_CLASSES / CLASS_STRIDE / 2;

	for (size_t i = 0; i + CLASS_STRIDE <= classes->len; i += CLASS_STRIDE)
		strmap_add(&counts, stem_of(suspect->heap,
					    classes->items[i + hash_u64(i) % CLASS_STRIDE], &stem))
			->value++;
	vec_for_each(entry, &counts.entries) {
		if (*entry->key && entry->value > most) {
			most = entry->value;
			usual = suspect_text(suspect, "%s", entry->key);
		}
	}
	strmap_free(&counts);
	strbuf_free(&stem);
	return usual;
}

/* Keep the classes of that @stem. Returns how many loaders they have. */
static size_t keep_alike(struct heap *heap, struct u32_vec *classes, const char *stem)
{
	const struct class_ops *ops = heap->runtime.ops->classes;
	struct hashmap loaders = {};
	struct strbuf other = {};
	size_t kept = 0, count;
	struct object class;

	vec_for_each(node, classes) {
		struct class_origin origin = {};
		u64 key;

		if (strcmp(stem_of(heap, *node, &other), stem) != 0)
			continue;
		classes->items[kept++] = *node;
		node_object(heap->analysis.graph, *node, &class);
		if (type_is(heap, class.type, JAVA_CLASS) && ops->class_of(heap, &class, &key))
			ops->find_origin(heap, key, &origin);
		if (origin.loader)
			hashmap_slot(&loaders, origin.loader);
	}
	classes->len = kept;
	count = loaders.len;
	hashmap_free(&loaders);
	strbuf_free(&other);
	return count;
}

static void describe_classes(struct suspect *suspect, const char *stem, u64 count, u64 all)
{
	const struct generator *generator = class_generators;

	while (!strstr(stem, generator->prefix))
		generator++;
	suspect->type = stem;
	suspect->count = count;
	suspect->confidence = count >= SURE_CLASSES || (generator->name && !strstr(stem, "$Proxy"))
				      ? LIKELY
				      : UNDECIDED;
	suspect->lead = "Many generated classes, but one dump cannot tell if they leak";
	suspect->what = suspect_text(
		suspect, "%s classes named %s%s%s stay loaded, outside the managed heap",
		format_count(count).text, stem, generator->name ? " from " : "",
		generator->name ?: "");
	suspect->fix = generator->fix;
	suspect_add_callers(suspect, generator->adders);
	suspect_add_metadata(suspect, count, all);
}

static bool find_generated_classes(struct suspect *suspect)
{
	const struct class_ops *ops = suspect->heap->runtime.ops->classes;
	const char *type_of_class =
			   count_many(suspect->heap, JAVA_CLASS) ? JAVA_CLASS : DOTNET_CLASS,
		   *stem;
	struct u32_vec classes = {};
	bool found;
	u64 all;

	if (!ops || !ops->class_of || !ops->name_class ||
	    count_many(suspect->heap, type_of_class) < MANY_CLASSES)
		return false;
	suspect_find_nodes(suspect, type_of_class, &classes);
	all = classes.len;
	stem = usual_stem(suspect, &classes);
	found = stem && keep_alike(suspect->heap, &classes, stem) < MANY_LOADERS &&
		classes.len >= MANY_CLASSES;
	if (found)
		describe_classes(suspect, stem, classes.len, all);
	vec_free(&classes);
	return found;
}

static bool find_generated_code(struct suspect *suspect)
{
	return find_dynamic_assemblies(suspect) || find_generated_classes(suspect);
}

static const struct leak_ops generated_code_leak = {
	.name = "generated-code",
	.rank = RANK_CAUSE,
	.find = find_generated_code,
};
REGISTER_LEAK(generated_code_leak);
