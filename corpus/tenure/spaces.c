/* Objects of every kind of layout, in every space and of known ages, and every kind of handle. */
#include "corpus/tenure/support/planted.h"

#define PROMOTION_AGE 3
#define GARBAGE	      700
#define HOLD(object)  tn_handle_get(tn_handle_new(object, TN_STRONG))

struct point {
	float x, y;
	struct tn_string *label;
};

struct person {
	struct tn_object object;
	int Age;
	struct tn_string *Name;
};

struct pilot {
	struct person person;
	bool licensed;
	unsigned short hours;
	long balance;
	double height;
	struct point home;
	struct person *crew[2];
};

struct marker {
	struct tn_object object;
	struct marker *next;
};

static TN_STRUCT(point_type, struct point, "Air.Point",
		 TN_FIELDS(TN_FIELD(struct point, x), TN_FIELD(struct point, y),
			   TN_REF(struct point, label)));
static TN_CLASS(person_type, struct person, "Air.Person",
		TN_FIELDS(TN_FIELD(struct person, Age), TN_REF(struct person, Name)));
static TN_CLASS(pilot_type, struct pilot, "Air.Pilot", .parent = &person_type,
		TN_FIELDS(TN_FIELD(struct pilot, licensed), TN_FIELD(struct pilot, hours),
			  TN_FIELD(struct pilot, balance), TN_FIELD(struct pilot, height),
			  TN_INLINE(struct pilot, home, &point_type), TN_REF(struct pilot, crew)));
static TN_CLASS(marker_type, struct marker, "Air.Marker", TN_FIELDS(TN_REF(struct marker, next)));
static TN_CLASS(garbage_type, struct marker, "Air.Garbage", TN_FIELDS(TN_RAW(struct marker, next)));
static TN_CLASS(watched_type, struct marker, "Air.Watched", TN_FIELDS(TN_RAW(struct marker, next)));

struct tn_span excerpt;
static int cohort_size;

static void make_cohort(void)
{
	struct marker *first = NULL;

	for (int i = 0; i < cohort_size; i++) {
		struct marker *marker = tn_new(&marker_type);

		TN_WRITE(marker->next, first);
		first = marker;
	}
	HOLD(first);
}

static void make_layouts(void)
{
	struct pilot *pilot = HOLD(tn_new(&pilot_type));
	struct tn_array *route = HOLD(tn_new_array(&point_type, 2));
	struct tn_array *three = HOLD(tn_new_array(&person_type, 3));

	pilot->person.Age = 41;
	TN_WRITE(pilot->person.Name, tn_string("Amélie 🛩"));
	pilot->licensed = true;
	pilot->hours = 60000;
	pilot->balance = -5;
	pilot->height = 1.75;
	pilot->home.y = 2.5f;
	TN_WRITE(pilot->home.label, TN_LITERAL("Orly"));
	TN_WRITE(pilot->crew[1], (struct person *)tn_new(&person_type));
	TN_WRITE(TN_AT(route, struct point, 1).label, tn_string("Orly"));
	answer("pilot", "\"%p\"", (void *)pilot);
	answer("copilot", "\"%p\"", (void *)pilot->crew[1]);
	answer("route", "\"%p\"", (void *)route);
	answer("waypoint", "\"%p\"", (void *)TN_AT(route, struct point, 1).label);
	answer("three", "\"%p\"", (void *)three);
}

static __attribute__((noinline)) void hold_buffers(void)
{
	struct tn_array *pinned = tn_new_array(&tn_int32_type, 1000);
	struct tn_array *large = tn_new_array(&tn_double_type, 20000);
	char name[80];

	snprintf(name, sizeof(name), "pinned handle made in %s() at spaces.c:%d", __func__,
		 __LINE__ + 1);
	tn_handle_new(pinned, TN_PINNED);
	answer_root("handle", name, pinned, tn_size(pinned));
	excerpt = tn_span(large, 15000, 10);
	answer_root("static", "excerpt.data", large, tn_size(large));
}

static void make_garbage(void)
{
	tn_handle_new(tn_new(&watched_type), TN_WEAK);
	HOLD(tn_weak_new(tn_new(&watched_type)));
	for (int i = 0; i < GARBAGE; i++)
		tn_new(&garbage_type);
	answer("dead", "{\"Air.Garbage\": %d, \"Air.Watched\": 2}", GARBAGE);
}

int main(void)
{
	struct tn_config config = tn_get_config();

	config.promotion_age = PROMOTION_AGE;
	tn_set_config(&config);
	/* 1000 markers reach generation 2, 300 age 3, and so on; 50 stay in eden. */
	for (int age = PROMOTION_AGE + 1; age >= 0; age--) {
		cohort_size = age > PROMOTION_AGE ? 1000 : age ? 100 * age : 50;
		run_and_forget(make_cohort);
		if (age)
			tn_collect(0);
	}
	answer("markers", "{\"eden\": 50, \"%s\": 600, \"gen2\": 1000}",
	       tn_get_stats().survivor_bytes[0] ? "S0" : "S1");
	answer("ages", "{\"1\": 100, \"2\": 200, \"3\": 300}");
	run_and_forget(make_layouts);
	run_and_forget(hold_buffers);
	run_and_forget(make_garbage);
	serve();
	return 0;
}
