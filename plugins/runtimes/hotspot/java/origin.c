/*
 * Which classes are the program's own. A class's ProtectionDomain says where it was loaded from, in
 * both cores and hprof files. Classes in folders are the program's, and so is the main class unless
 * it is only a launcher. Classes in any jar that share a package prefix with those are the
 * program's too.
 */
#include "inspector/heap/type_names.h"
#include "inspector/load/load.h"
#include "inspector/target/frame.h"
#include "plugins/runtimes/hotspot/java/java.h"

#define MAX_LOCATION 4096

static const char *const launchers[] = {
	"org/springframework/boot/loader/",
	"org/apache/catalina/startup/",
	"org/eclipse/jetty/start/",
	"org/jboss/modules/",
	"org/codehaus/plexus/classworlds/",
	"com/sun/tools/javac/launcher/",
	"io/quarkus/",
	"io/vertx/",
	"io/ktor/",
	NULL,
};

/*
 * The platform, and libraries that are often bundled with a program and whose packages have no
 * domain name.
 */
static const char *const platforms[] = {
	"java/",    "javax/", "jakarta/", "jdk/",	"sun/",	      "com/sun/", "kotlin/",
	"kotlinx/", "scala/", "clojure/", "groovy/",	"akka/",      "reactor/", "okhttp3/",
	"okio/",    "feign/", "redis/",	  "javassist/", "retrofit2/", NULL,
};

/* Domains under which unrelated projects publish. */
static const char *const shared_domains[] = {
	"com/github/", "io/github/", "com/google/",   "org/apache/", "org/eclipse/",
	"com/sun/",    "uk/co/",     "jp/co/",	      "br/com/",     "au/com/",
	"cn/com/",     "net/sf/",    "jdk/internal/", NULL,
};

struct search {
	struct heap *heap;
	struct hashmap locations; /* by ProtectionDomain */
	struct strmap stems;	  /* how the program's packages begin */
	const char *
		main_location; /* NULL unless the main class is the program's, and has no domain name */
};

static bool has_domain_name(const char *name)
{
	static const char *const domains[] = { "com/", "org/",	"net/",	     "edu/", "gov/",
					       "dev/", "info/", "software/", NULL };

	return name_has_prefix(name, domains) || (strcspn(name, "/") == 2 && name[2]);
}

/* The length of the package prefix that identifies a class's authors: "com/acme/". 0 if none. */
static size_t stem_length(const char *name)
{
	int parts = name_has_prefix(name, shared_domains)		 ? 3
		    : has_domain_name(name) || starts_with(name, "jdk/") ? 2
									 : 1;
	const char *end = name;

	while (parts-- && strchr(end, '/'))
		end = strchr(end, '/') + 1;
	return end - name;
}

/* The path of the jar or folder, or "". */
static const char *location_of(struct search *search, const struct java_origin *class)
{
	void **known = hashmap_pointer_slot(&search->locations, class->domain >> 1);
	struct object domain, source, url, path;
	struct heap *heap = search->heap;
	struct strbuf text = {};

	if (*known)
		return *known;
	if (object_at(heap, class->domain, &domain) &&
	    object_get_object(heap, &domain, "codesource", &source) &&
	    object_get_object(heap, &source, "location", &url) &&
	    object_get_object(heap, &url, "path", &path) && (path.type->flags & TYPE_STRING))
		object_add_text(heap, &path, MAX_LOCATION, &text);
	*known = strbuf_keep(&text, &heap->arena);
	return *known;
}

/* A folder within an archive is spelled "app.jar!/BOOT-INF/classes!/", and a jar there "a.jar!/". */
static bool is_programs_location(const char *location)
{
	return (ends_with(location, "/") && !ends_with(location, ".jar!/")) ||
	       ends_with(location, ".java") || strstr(location, "/quarkus-app/app/");
}

static bool lies_with_program(struct search *search, const struct java_origin *class)
{
	const char *location = location_of(search, class);

	if (name_has_prefix(class->name, platforms) || name_has_prefix(class->name, launchers))
		return false;
	/* A fat jar also contains libraries, which are recognized by their domain names. */
	return is_programs_location(location) ||
	       (search->main_location && !strcmp(location, search->main_location) &&
		!has_domain_name(class->name));
}

static void add_stem(struct search *search, const char *name)
{
	if (stem_length(name))
		strmap_add_bytes(&search->stems, name, stem_length(name));
}

static bool is_kin(const struct search *search, const char *name)
{
	return strmap_find_bytes(&search->stems, name, stem_length(name)) &&
	       !strstr(name, "/shaded/");
}

/* False if it lies in a library's package, as code that a framework generates may. */
static bool add_class(struct heap *heap, const char *name)
{
	struct java *java = heap->runtime.private;
	struct strbuf dotted = {};
	bool is_library;

	java_add_name(&dotted, name);
	strmap_add(&java->program, strbuf_text(&dotted));
	is_library = name_is_library(heap, strbuf_text(&dotted));
	strbuf_free(&dotted);
	return !is_library;
}

static void note_main_class(struct search *search, const struct java_origin *class)
{
	if (name_has_prefix(class->name, launchers))
		return;
	add_stem(search, class->name);
	if (!has_domain_name(class->name) && *location_of(search, class))
		search->main_location = location_of(search, class);
}

static void guess_program(struct heap *heap, struct java *java)
{
	struct search search = { heap };
	struct java_origins origins = {};

	java->list_origins(heap, &origins);
	vec_for_each(class, &origins.classes)
		if (class->mirror && class->mirror == origins.main_mirror)
			note_main_class(&search, class);
	vec_for_each(class, &origins.classes)
		if (*class->name != '[' && lies_with_program(&search, class) &&
		    add_class(heap, class->name))
			add_stem(&search, class->name);
	vec_for_each(class, &origins.classes)
		if (is_kin(&search, class->name))
			add_class(heap, class->name);
	vec_free(&origins.classes);
	hashmap_free(&search.locations);
	strmap_free(&search.stems);
}

static bool is_programs(struct heap *heap, const char *name, size_t length)
{
	struct java *java = heap->runtime.private;
	struct error ignored;

	if (!java->program_found && !app_is_given(heap) && !heap_load_objects(heap, &ignored))
		guess_program(heap, java);
	java->program_found = true;
	return app_covers(heap, name) || strmap_find_bytes(&java->program, name, length);
}

bool java_class_is_programs(struct heap *heap, const char *name)
{
	return is_programs(heap, name, strlen(name));
}

bool java_type_is_programs(struct heap *heap, struct type *type)
{
	return java_class_is_programs(heap, type_name(heap, type));
}

bool java_method_is_programs(struct heap *heap, const struct place *place)
{
	const char *dot = strrchr(place->function, '.');

	return dot && is_programs(heap, place->function, dot - place->function);
}
