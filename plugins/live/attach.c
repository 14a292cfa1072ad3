/*
 * The source for a live process. A rehearsal (a trial copy) is made while the process runs. It
 * faults our buffer in, opens the files, measures how long the real copy will take, and finds the
 * runtime's heap and its flag for "the GC is moving objects". Only then is the process stopped.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "inspector/base/bigmem.h"
#include "inspector/base/progress.h"
#include "inspector/target/source.h"
#include "plugins/live/asleep.h"
#include "plugins/live/copy.h"
#include "plugins/live/pause.h"
#include "plugins/live/usage.h"

/* How long to wait for a moment between GCs, and how many times to stop the process to find one. */
#define PATIENCE_MS 10000
#define MAX_STOPS   100
/* How often a copy may be begun again, since the process outgrew it or heapscope was suspended. */
#define MAX_RESTARTS 3

#define ALLOW_MORE "allow more with --max-pause MS"

struct live {
	struct target *target;
	struct copy *copy;
	struct areas rehearsed;
	u64 estimate_ms;
	struct sleepers sleepers;
};

static void destroy_copy(void *data)
{
	struct copy *copy = data;

	big_free(copy->staging);
	outline_free(&copy->outline);
	vec_free(&copy->pieces);
	vec_free(&copy->unreadable);
	areas_free(&copy->areas);
	process_close(&copy->process);
	free(copy);
}

static void prepare_self(const struct process *process)
{
	FILE *score = fopen("/proc/self/oom_score_adj", "we");
	struct rlimit files;

	big_share_with(process->tid);
	/* If memory runs out, the OOM killer should choose heapscope rather than the service. */
	if (score) {
		fputs("1000", score);
		fclose(score);
	}
	/* Every mapped file is kept open. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int rehearse_once(struct live *live, struct error *err)
{
	u64 began = now_ms(), planning_ms;
	int ret = copy_plan(live->copy, &live->rehearsed, err);

	planning_ms = now_ms() - began;
	if (!ret)
		ret = copy_reserve(live->copy, err);
	began = now_ms();
	if (!ret)
		ret = copy_read(live->copy, UINT64_MAX, err);
	live->estimate_ms = planning_ms + now_ms() - began;
	return ret;
}

/* A copy that lasts as long as @target. */
static struct cursor keep_bytes(struct target *target, const void *data, size_t size)
{
	return cursor_make(arena_copy(&target->arena, data, size), size);
}

static void describe_process(struct target *target, const struct process *process)
{
	struct strbuf auxv = {};
	char name[32];

	target->pid = process->inner_pid;
	proc_name(process->pid, process->pid, name, sizeof(name));
	target->program = arena_strdup(&target->arena, name);
	if (!target->root)
		target->root = arena_printf(&target->arena, "/proc/%d/root", process->tid);
	if (proc_read(&auxv, "%d/auxv", process->tid))
		target->auxv = keep_bytes(target, auxv.items, auxv.len);
	strbuf_free(&auxv);
}

static void take_outline(struct live *live)
{
	struct target *sketch = target_create(&live->target->spec);

	sketch->was_live = true;
	describe_process(sketch, &live->copy->process);
	outline_take(&live->copy->outline, live->copy, sketch);
}

/* Whether the outline adds to what is copied. */
static bool outline_matters(const struct copy *copy)
{
	vec_for_each(area, &copy->areas.list)
		if (area_widens(area, &copy->outline))
			return true;
	return false;
}

static int rehearse(struct live *live, struct error *err)
{
	u64 limit_ms = live->target->spec.max_pause_ms;
	struct copy *copy = live->copy;
	int ret = areas_read(&live->rehearsed, &copy->process, NULL, &copy->outline, err);

	if (!ret)
		ret = rehearse_once(live, err);
	if (ret)
		return ret;
	/* This copy is torn, but the runtime's globals do not move, and its regions seldom do. */
	take_outline(live);
	if (outline_matters(copy))
		ret = rehearse_once(live, err);
	/* The first time includes faulting the buffer in. */
	if (!ret && live->estimate_ms >= limit_ms / 2)
		ret = rehearse_once(live, err);
	if (ret || live->estimate_ms < limit_ms)
		return ret;
	return error_set(err, -ETIME,
			 "%s was not stopped: copying its %s would take about %" PRIu64
			 " ms, and the limit is %" PRIu64 " ms; " ALLOW_MORE,
			 live->target->name, format_bytes(copy->bytes).text, live->estimate_ms,
			 limit_ms);
}

static void add_regs(struct target *target, const struct paused_thread *paused,
		     struct thread *thread)
{
	const struct regset_layout *layout = &target->arch->regsets;

	thread_set_regs(thread, target->arch,
			keep_bytes(target, paused->general_set, layout->general_size));
	thread->vector_set = keep_bytes(target, paused->vector_set, layout->vector_size);
	for (enum extra_set i = 0; i < NR_EXTRA_SETS; i++)
		if (paused->has_extra[i])
			thread_set_extra(
				thread, target->arch, layout->extras[i].type,
				keep_bytes(target, paused->extra_sets[i], layout->extras[i].size));
}

static void add_thread(struct live *live, const struct paused_thread *paused)
{
	struct target *target = live->target;
	struct thread thread = { .tid = paused->inner_tid };
	char name[32];

	proc_name(live->copy->process.pid, paused->tid, name, sizeof(name));
	if (*name)
		thread.name = arena_strdup(&target->arena, name);
	thread.asleep_ms = time_asleep_ms(&live->sleepers, paused->tid);
	if (paused->state == THREAD_STOPPED) {
		add_regs(target, paused, &thread);
	} else {
		target_warn(target,
			    "thread %u is stuck in the kernel, so its registers are unknown",
			    thread.tid);
	}
	vec_push(&target->threads, thread);
}

/* -EBUSY if objects were moving, unless the copy is to be taken @regardless. */
static int copy_stopped(struct live *live, const struct pause *pause, bool regardless,
			struct error *err)
{
	int ret;

	if (!regardless && motion_flag_is_set(&live->copy->outline.flag, &live->copy->process))
		return -EBUSY;
	ret = copy_plan(live->copy, &live->rehearsed, err);
	return ret ? ret : copy_read(live->copy, pause->deadline_ms, err);
}

static int stop_and_copy(struct live *live, const struct pause_request *request, bool regardless,
			 struct error *err)
{
	struct pause pause;
	int ret = pause_begin(&pause, request, err), lost;

	if (!ret)
		ret = copy_stopped(live, &pause, regardless, err);
	lost = pause_end(&pause, err);
	if (lost)
		ret = lost;
	live->target->pause_ms += pause.length_ms;
	live->sleepers.nr_stops++;
	for (u32 i = 0; !ret && i < pause.record->nr_threads; i++)
		if (pause.record->threads[i].state != THREAD_GONE)
			add_thread(live, &pause.record->threads[i]);
	pause_free(&pause);
	return ret;
}

/* All the stops together stay within the limit. */
static int take_copy(struct live *live, struct error *err)
{
	int pid = live->copy->process.pid;
	/* A process that is already stopped will not finish its collection. */
	u64 wait_ms = proc_state(pid, pid) == 'T' ? 0 : PATIENCE_MS;
	struct pause_request request = { .process = &live->copy->process,
					 .flag = live->copy->outline.flag,
					 .patience_ms = now_ms() + wait_ms };
	struct target *target = live->target;
	u32 restarts = 0;

	sleepers_read(&live->sleepers, pid);
	for (u32 stops = 1;; stops++) {
		bool last;
		int ret;

		request.limit_ms = target->spec.max_pause_ms - target->pause_ms;
		last = stops >= MAX_STOPS || now_ms() >= request.patience_ms ||
		       target->pause_ms > request.limit_ms;
		target->taken_ms = time(NULL) * UINT64_C(1000);
		ret = stop_and_copy(live, &request, last, err);
		request.eager |= ret == -EBUSY;
		if (ret == -EBUSY)
			continue;
		if ((ret != -ENOBUFS && ret != -EAGAIN) || ++restarts > MAX_RESTARTS)
			return ret;
		ret = rehearse_once(live, err);
		if (ret)
			return ret;
	}
}

static int live_attach(struct target *target, struct error *err)
{
	struct live live = { target, xcalloc(1, sizeof(*live.copy)) };
	int ret = process_open(&live.copy->process, target->spec.pid, err);

	target_on_destroy(target, destroy_copy, live.copy);
	if (ret)
		return ret;
	prepare_self(&live.copy->process);
	describe_process(target, &live.copy->process);
	ret = rehearse(&live, err);
	if (!ret)
		ret = take_copy(&live, err);
	if (!ret)
		usage_record(target, &live.copy->process);
	areas_free(&live.rehearsed);
	sleepers_free(&live.sleepers);
	if (ret && ret != -EINTR)
		ret = process_explain(&live.copy->process, ret, err);
	if (ret == -ETIMEDOUT)
		return error_set(
			err, ret,
			"%s was resumed after %.0f ms, before the copy was complete, to keep within the limit of %" PRIu64
			" ms; " ALLOW_MORE,
			target->name, target->pause_ms, target->spec.max_pause_ms);
	return ret ? ret : copy_lay_out(live.copy, target, false, err);
}

static const struct source_ops live_source = {
	.name = "live process",
	.attach = live_attach,
};
REGISTER_SOURCE(live_source);
