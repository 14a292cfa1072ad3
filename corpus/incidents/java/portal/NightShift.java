package portal;

import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** Healthy: a service with no traffic. It has one fixed pool of 400 threads, and two small ones. */
public final class NightShift {
    public static Object start() throws Exception {
        ThreadPoolExecutor requests = new ThreadPoolExecutor(400, 400, 0, TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(100));
        requests.prestartAllCoreThreads();
        ScheduledExecutorService jobs = Executors.newScheduledThreadPool(8);
        for (int i = 0; i < 30; i++) {
            jobs.scheduleAtFixedRate(requests::purge, 1 + i, 24, TimeUnit.HOURS);
        }
        ForkJoinPool batch = new ForkJoinPool(8);
        batch.submit(() -> IntStream.range(0, 100_000).parallel().sum()).get();
        return List.of(requests, jobs, batch);
    }
}
