package hangs;

import static hangs.Main.later;
import static hangs.Main.start;
import static hangs.Main.startVirtual;
import static hangs.Main.unchecked;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Phaser;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.tomcat.util.threads.ThreadPoolExecutor;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/** Hangs in other libraries, and rarer ones. */
final class More {
    static void flood(Executor pool, Main.Job job) {
        for (int i = 0; i < 10; i++) {
            pool.execute(unchecked(job));
        }
    }
}

final class OnTomcat {
    private final Executor pool =
            new ThreadPoolExecutor(4, 4, 1, TimeUnit.MINUTES, new LinkedBlockingQueue<>());

    OnTomcat() {
        More.flood(pool, this::fetch);
    }

    void fetch() throws Exception {
        Main.silent().getInputStream().read();
    }
}

final class OnJetty {
    private final QueuedThreadPool pool = new QueuedThreadPool(4, 4);

    OnJetty() throws Exception {
        pool.setReservedThreads(0);
        pool.start();
        More.flood(pool, this::fetch);
    }

    void fetch() throws Exception {
        Main.silent().getInputStream().read();
    }
}

final class Scheduled {
    private final ScheduledExecutorService timer = Executors.newScheduledThreadPool(1);

    Scheduled() {
        timer.execute(unchecked(this::sync));
        timer.scheduleAtFixedRate(Thread::yield, 50, 50, TimeUnit.MILLISECONDS);
        timer.schedule(Thread::yield, 1, TimeUnit.HOURS);
    }

    void sync() throws Exception {
        Main.silent().getInputStream().read();
    }
}

final class ParallelInit {
    static class Table {
        static final int SUM = IntStream.range(0, 64).parallel().map(Table::entry).sum();

        static int entry(int n) {
            unchecked(() -> Thread.sleep(5)).run();
            return n;
        }
    }

    ParallelInit() {
        start("table", () -> System.err.println(Table.SUM));
    }
}

final class Computing {
    private final Map<String, Object> users = new ConcurrentHashMap<>();
    private final Map<String, Object> roles = new ConcurrentHashMap<>();
    private final Phaser both = new Phaser(2);

    Computing() {
        start("user", () -> load(users, roles));
        start("role", () -> load(roles, users));
    }

    void load(Map<String, Object> first, Map<String, Object> second) {
        first.computeIfAbsent("", key -> {
            both.arriveAndAwaitAdvance();
            return second.computeIfAbsent("", String::valueOf);
        });
    }
}

final class LatchUnderLock {
    private final Object state = new Object();
    private final CountDownLatch warm = new CountDownLatch(1);

    LatchUnderLock() throws Exception {
        start("open", this::open);
        later("warm", 1, this::warmUp);
    }

    void open() throws InterruptedException {
        synchronized (state) {
            warm.await();
        }
    }

    void warmUp() {
        synchronized (state) {
            warm.countDown();
        }
    }
}

final class Loading {
    private final LoadingCache<String, Integer> rates =
            CacheBuilder.newBuilder().build(CacheLoader.from(this::download));

    Loading() throws Exception {
        later("rate", 6, this::rate);
    }

    int download(String key) {
        unchecked(() -> Main.silent().getInputStream().read()).run();
        return 0;
    }

    void rate() {
        rates.getUnchecked("EUR");
    }
}

final class Spinning {
    private final Object index = new Object();
    private volatile boolean done;

    Spinning() throws Exception {
        start("spin", this::search);
        later("search", 4, this::search);
    }

    void search() {
        synchronized (index) {
            while (!done) {
                Thread.onSpinWait();
            }
        }
    }
}

/** On JDK 21, a virtual thread that waits inside synchronized keeps its carrier. */
final class Pinned {
    private final CountDownLatch loaded = new CountDownLatch(1);

    Pinned() throws Exception {
        for (int i = 0; i < Runtime.getRuntime().availableProcessors() + 5; i++) {
            startVirtual(this::render);
        }
        Thread.sleep(100);
        startVirtual(loaded::countDown);
    }

    void render() throws InterruptedException {
        synchronized (new Object()) {
            loaded.await();
        }
    }
}
