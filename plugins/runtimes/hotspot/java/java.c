/* Names, strings and the roots that every Java heap has. */
#include "plugins/runtimes/hotspot/java/java.h"

#define CODER_LATIN1	0
#define MAX_LOADER_NAME 200
#define LAMBDA_PREFIX	".lambda$"

const char *const java_libraries[] = {
	"java.",
	"javax.",
	"jdk.",
	"sun.",
	"com.sun.",
	"io.netty.",
	"org.apache.",
	"org.eclipse.jetty.",
	"org.springframework.",
	NULL,
};

static const struct primitive {
	char letter;
	enum field_kind kind;
	const char *name;
} primitives[] = {
	{ 'Z', FIELD_BOOL, "boolean" }, { 'B', FIELD_S8, "byte" },
	{ 'C', FIELD_CHAR, "char" },	{ 'S', FIELD_S16, "short" },
	{ 'I', FIELD_S32, "int" },	{ 'J', FIELD_S64, "long" },
	{ 'F', FIELD_FLOAT, "float" },	{ 'D', FIELD_DOUBLE, "double" },
};

static const struct primitive *find_primitive(char letter)
{
	for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
		if (primitives[i].letter == letter)
			return &primitives[i];
	return NULL;
}

enum field_kind java_field_kind(char letter)
{
	const struct primitive *primitive = find_primitive(letter);

	if (primitive)
		return primitive->kind;
	return letter == 'L' || letter == '[' ? FIELD_REF : FIELD_UNKNOWN;
}

static void add_dotted(struct strbuf *out, const char *name, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		/* The JVM adds "+0x..." to the name of a hidden class, and shows it as "/0x...". */
		if (starts_with(name + i, "+0x"))
			strbuf_puts(out, "/");
		else
			strbuf_add(out, name[i] == '/' ? "." : name + i, 1);
	}
}

void java_add_name(struct strbuf *out, const char *name)
{
	size_t dimensions = strspn(name, "[");
	const char *element = name + dimensions;
	const struct primitive *primitive = find_primitive(*element);

	if (dimensions && primitive && !element[1])
		strbuf_puts(out, primitive->name);
	else if (*element == 'L' && ends_with(element, ";"))
		add_dotted(out, element + 1, strlen(element) - 2);
	else
		add_dotted(out, element, strlen(element));
	while (dimensions--)
		strbuf_puts(out, "[]");
}

/* javac calls a lambda in add() "lambda$add$0", and one in a constructor "lambda$new$0". */
bool java_add_enclosing_method(struct strbuf *out, const char *function)
{
	const char *dot = strrchr(function, '.'), *name;

	if (!dot || !starts_with(dot, LAMBDA_PREFIX))
		return false;
	name = dot + strlen(LAMBDA_PREFIX);
	if (starts_with(name, "new$"))
		name = "<init>";
	else if (starts_with(name, "static$"))
		name = "<clinit>";
	strbuf_printf(out, "%.*s.%.*s", (int)(dot - function), function, (int)strcspn(name, "$"),
		      name);
	return true;
}

bool java_is_filler(const char *class_name)
{
	/* The names of filler arrays differ between JDKs, but all have this prefix. */
	return starts_with(class_name + strspn(class_name, "[L"), "jdk/internal/vm/Filler");
}

bool java_keeps_referent(const char *class_name)
{
	return !strcmp(class_name, "java/lang/ref/SoftReference") ||
	       !strcmp(class_name, "java/lang/ref/FinalReference");
}

bool java_loader_is_permanent(const char *class_name)
{
	return starts_with(class_name, "jdk/internal/loader/ClassLoaders$") ||
	       starts_with(class_name, "sun/misc/Launcher$");
}

u32 java_field_of(struct heap *heap, struct type *type, const char *owner, const char *name)
{
	type_detail(heap, type);
	vec_for_each(field, &type->fields)
		if (!strcmp(field->name, name) && !strcmp(type_name(heap, field->owner), owner))
			return field->offset;
	return NO_FIELD;
}

u64 java_ref(const struct heap *heap, const struct object *object, u32 offset)
{
	u64 value;

	return offset != NO_FIELD && object_read(heap, object, offset, FIELD_REF, &value) ? value
											  : 0;
}

bool java_loader_is_closed(struct heap *heap, const struct object *loader)
{
	struct object path;
	s64 closed;

	return object_get_object(heap, loader, "ucp", &path) &&
	       object_get_number(heap, &path, "closed", &closed) && closed;
}

void java_describe_loader(struct heap *heap, const struct object *object, struct loader *loader)
{
	struct strbuf text = {};
	struct object name;

	if (!object) {
		loader->permanent = !loader->id;
		loader->name = loader->id ? NULL : "bootstrap";
		return;
	}
	/* The boot loader has an object that only finds its resources. */
	if (ends_with(type_name(heap, object->type), ".ClassLoaders$BootClassLoader")) {
		java_describe_loader(heap, NULL, loader);
		return;
	}
	for (const char *c = type_name(heap, object->type); *c; c++)
		vec_push(&text, *c == '.' ? '/' : *c);
	loader->id = object->address;
	loader->permanent = java_loader_is_permanent(strbuf_text(&text));
	loader->closed = java_loader_is_closed(heap, object);
	loader->parent =
		java_ref(heap, object, java_field_of(heap, object->type, JAVA_LOADER, "parent"));
	text.len = 0;
	if (object_at(
		    heap,
		    java_ref(heap, object, java_field_of(heap, object->type, JAVA_LOADER, "name")),
		    &name) &&
	    object_add_text(heap, &name, MAX_LOADER_NAME, &text))
		loader->name = heap_keep_name(heap, &text);
	strbuf_free(&text);
}

void java_add_layout_facts(struct heap *heap, u32 ref_size, u32 header_size)
{
	heap_add_fact(heap, "references", "References", format_bytes(ref_size).text);
	heap_add_fact(heap, "headers", "Object headers", format_bytes(header_size).text);
}

/* Before JDK 7 a string was a slice of its array. */
static bool cut_slice(const struct heap *heap, const struct object *string, struct text *text)
{
	const struct java *java = heap->runtime.private;
	u64 first, count;

	if (!object_read(heap, string, java->string_first, FIELD_U32, &first) ||
	    !object_read(heap, string, java->string_count, FIELD_U32, &count) ||
	    (first + count) * sizeof(u16) > text->size)
		return false;
	/* Other texts may share the array, so it is not this one's waste. */
	if (count * sizeof(u16) < text->size)
		text->storage = text->storage_size = 0;
	text->data += first * sizeof(u16);
	text->size = count * sizeof(u16);
	return true;
}

bool java_string_text(const struct heap *heap, const struct object *string, struct text *text)
{
	const struct java *java = heap->runtime.private;
	struct object array;
	u64 coder;

	if (!object_at(heap, java_ref(heap, string, java->string_value), &array) ||
	    !array.type->elem_size || array.type->nr_elem_refs ||
	    object_lacks(heap, &array, FIELD_S8) ||
	    object_bytes(heap, &array).len < element_offset(array.type, array.length))
		return false;
	*text = (struct text){
		.data = array.data + array.type->elem_offset,
		.size = (u64)array.length * array.type->elem_size,
		.encoding = TEXT_UTF16BE, /* a char[] can only be from an hprof file */
		.storage = array.address,
		.storage_size = array.size,
	};
	if (java->string_coder == NO_FIELD)
		return java->string_count == NO_FIELD || cut_slice(heap, string, text);
	if (!object_read(heap, string, java->string_coder, FIELD_U8, &coder))
		return false;
	text->encoding = coder == CODER_LATIN1 ? TEXT_LATIN1 : TEXT_UTF16LE;
	return true;
}

/*
 * Finalizer's static lists reach every object that has a finalizer. As long-lived roots they would
 * share each object with its real holder, and as two separate roots with each other. So they form
 * one ROOT_FINALIZER root.
 */
static void add_finalizer_list(struct heap *heap, u64 value, u64 slot)
{
	struct root root = { .name = "finalizer queue",
			     .kind = ROOT_FINALIZER,
			     .flags = ROOT_NAME_HAS_KIND };
	struct java *java = heap->runtime.private;
	struct object queue, head;

	if (!java->finalizer_root)
		java->finalizer_root = 1 + heap_add_root(heap, &root);
	heap_add_hold(heap, java->finalizer_root - 1, value, slot, 0);
	/* Hold the queue's head too, so that paths show queued and other finalizers as one list. */
	if (object_at(heap, value, &queue) && object_get_object(heap, &queue, "head", &head))
		heap_add_hold(heap, java->finalizer_root - 1, head.address, 0, 0);
}

void java_add_static(struct heap *heap, const struct java_class *class, const char *field,
		     u64 value, u64 slot)
{
	struct edge edge = { EDGE_STATIC, .name = field };
	struct strbuf name = {};

	if (!value)
		return;
	if (!strcmp(class->name, "java/lang/ref/Finalizer")) {
		add_finalizer_list(heap, value, slot);
		return;
	}
	edge.declarer = heap_type(heap, class->key);
	if (!edge.declarer) {
		java_add_name(&name, class->name);
		strbuf_printf(&name, ".%s", field);
		edge.name = strbuf_text(&name);
	}
	if (class->permanent)
		heap_add_hold(heap, heap_add_static(heap, &edge, 0), value, slot, 0);
	else
		heap_add_edge(heap, class->mirror, value, slot, edge);
	strbuf_free(&name);
}

static void add_thread_locals(struct heap *heap, const struct object *thread, u32 tid,
			      const char *field)
{
	u32 offset = java_field_of(heap, thread->type, "java.lang.Thread", field);
	struct edge edge;

	if (offset == NO_FIELD)
		return;
	edge = type_edge(heap, thread->type, offset);
	edge.kind = EDGE_THREAD_STATIC;
	heap_add_hold(heap, heap_add_static(heap, &edge, tid), java_ref(heap, thread, offset),
		      thread->address + offset, 0);
}

void java_add_thread(struct heap *heap, const struct java_thread *thread)
{
	/* A stack root, so that a pool's queue is attributed to whatever holds the pool. */
	struct root root = { .name = "running thread", .kind = ROOT_STACK };
	struct object object;

	root.tid = thread->thread ? thread->thread->tid : 0;
	heap_add_hold(heap, heap_add_root(heap, &root), thread->object, 0, 0);
	if (!object_at(heap, thread->object, &object))
		return;
	add_thread_locals(heap, &object, root.tid, "threadLocals");
	add_thread_locals(heap, &object, root.tid, "inheritableThreadLocals");
}

void java_add_local(struct heap *heap, struct root root, const struct place *place,
		    const char *variable, u64 value)
{
	if (!value)
		return;
	root.kind = ROOT_STACK;
	root.form = FORM_LOCAL;
	root.variable = variable;
	root.function = place->function ?: "unknown";
	root.file = place->file;
	root.line = place->line;
	heap_add_hold(heap, heap_add_root(heap, &root), value, 0, 0);
}
