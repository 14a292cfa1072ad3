package corpus;

import java.io.IOException;
import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** One leak of each shape, of about 20 MiB. */
final class Leaks {
    static final int COUNT = 2500;
    static final int THREADS = 4;
    static final int LOADERS = 12;

    static final Map<Integer, Session> SESSIONS = new HashMap<>();
    static final List<Session> HISTORY = new LinkedList<>();
    static final Map<Object, Session> RECENT = Collections.synchronizedMap(new LinkedHashMap<>());
    static final ThreadLocal<List<Session>> CONTEXT = ThreadLocal.withInitial(ArrayList::new);
    static final List<Object> DRIVERS = new ArrayList<>();
    static final CompletableFuture<Object> READY = new CompletableFuture<>();
    static ExecutorService pool;
    static Timer timer;

    static final class Session extends TimerTask {
        final byte[] state = new byte[8192];

        @Override
        public void run() {
            state[0]++;
        }
    }

    private Leaks() {
    }

    private static void repeat(int count, Runnable step) {
        for (int i = 0; i < count; i++) {
            step.run();
        }
    }

    private static void fillThreadLocals() throws InterruptedException {
        var done = new CountDownLatch(THREADS);
        pool = Executors.newFixedThreadPool(THREADS);
        repeat(THREADS, () -> pool.execute(() -> {
            repeat(COUNT / THREADS, () -> CONTEXT.get().add(new Session()));
            done.countDown();
        }));
        done.await();
    }

    private static void fillWorkQueue() {
        pool = Executors.newFixedThreadPool(1);
        pool.execute(READY::join);
        repeat(COUNT, () -> pool.submit(new Session()));
    }

    private static void fillSchedule() {
        var scheduler = new ScheduledThreadPoolExecutor(1);
        pool = scheduler;
        repeat(COUNT, () -> scheduler.schedule(new Session(), 1, TimeUnit.DAYS));
    }

    static Answers run(String shape)
            throws IOException, InterruptedException, ReflectiveOperationException {
        switch (shape) {
            case "collection":
                repeat(COUNT, () -> SESSIONS.put(SESSIONS.size(), new Session()));
                break;
            case "linked-list":
                repeat(COUNT, () -> HISTORY.add(new Session()));
                break;
            case "linked-map":
                repeat(COUNT, () -> RECENT.put(new Object(), new Session()));
                break;
            case "thread-locals":
                fillThreadLocals();
                break;
            case "executor-queue":
                fillWorkQueue();
                break;
            case "scheduled":
                fillSchedule();
                break;
            case "stuck-tasks":
                repeat(COUNT, () -> READY.thenRun(new Session()));
                break;
            case "soft-references":
                repeat(COUNT,
                    () -> DRIVERS.add(new SoftReference<>(new Session())));
                break;
            case "also-soft":
                fillWorkQueue();
                var queue = ((ThreadPoolExecutor) pool).getQueue();
                queue.forEach(task -> DRIVERS.add(new SoftReference<>(task)));
                pool = null;
                break;
            case "loaded-static":
                DRIVERS.add(Loaders.load(COUNT * 240));
                break;
            case "loaded-lists":
                DRIVERS.add(Loaders.loadLists());
                break;
            case "unused-classes":
                for (int i = 0; i < COUNT; i++) {
                    DRIVERS.add(Loaders.loadOnly());
                }
                break;
            case "closed-loader":
                DRIVERS.add(Loaders.loadAndClose());
                break;
            case "timers":
                timer = new Timer();
                repeat(COUNT, () -> timer.schedule(new Session(), TimeUnit.DAYS.toMillis(1)));
                break;
            case "unloadable-code":
                for (int i = 0; i < LOADERS; i++) {
                    DRIVERS.add(Loaders.load(50000));
                }
                break;
            default:
                throw new IllegalArgumentException("no leak " + shape);
        }
        System.gc();
        return new Answers().put("count", COUNT).put("threads", THREADS).put("loaders", LOADERS)
            .put("leaked", Loaders.PluginLists.LEAKED);
    }
}
