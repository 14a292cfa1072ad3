package backoffice;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * Hang: every task of a fixed pool waits for a subtask that is queued in the same pool.
 * Fix: give the subtasks of StatementBuilder.build their own pool, or do not wait for them.
 */
public final class Statements {
    public static Object start() throws InterruptedException {
        StatementBuilder builder = new StatementBuilder();
        CountDownLatch monthEnd = new CountDownLatch(1);
        for (int i = 0; i < 60; i++) {
            int account = i;
            builder.workers.submit(() -> {
                monthEnd.await();
                return builder.build(account);
            });
        }
        monthEnd.countDown();
        Thread.sleep(1000);
        return builder;
    }
}

final class StatementBuilder {
    final ExecutorService workers = Executors.newFixedThreadPool(6);

    String build(int account) throws InterruptedException, ExecutionException {
        Future<String> header = workers.submit(() -> "Account " + account);
        Future<String> lines = workers.submit(() -> "No movements");
        return header.get() + "\n" + lines.get();
    }
}
