/* The workloads' view of libtenure. */
#include <tenure.h>

#define HEADER		      struct tn_object object;
#define CLASS(name, ...)      static TN_CLASS(name##_type, struct name, #name, TN_FIELDS(__VA_ARGS__))
#define REF(name, member)     TN_REF(struct name, member)
#define RAW(name, member)     TN_RAW(struct name, member)
#define NEW(name)	      ((struct name *)must(tn_new(&name##_type)))
#define NEW_DOUBLES(count)    ((double *)elements(tn_new_array(&tn_double_type, count)))
#define NEW_BYTES(count)      ((struct tn_array *)must(tn_new_array(&tn_byte_type, count)))
#define BYTES_TYPE	      struct tn_array
#define BYTES_OF(bytes)	      ((unsigned char *)(bytes)->elements)
#define NEW_REFS(name, count) ((struct name **)elements(tn_new_array(&name##_type, count)))
#define WRITE(place, value)   TN_WRITE(place, value)

static inline void *elements(struct tn_array *array)
{
	return ((struct tn_array *)must(array))->elements;
}

static void collector_start(size_t limit)
{
	struct tn_config config = tn_get_config();

	config.heap_limit = limit;
	tn_set_config(&config);
}

static struct pauses collector_pauses(void)
{
	struct tn_stats stats = tn_get_stats();

	return (struct pauses){ stats.minor_collections + stats.major_collections,
				stats.total_pause_ns, stats.longest_pause_ns };
}
