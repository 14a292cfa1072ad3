package corpus;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads that never leave Java code and make no objects, so that one dump stops them at many
 * instructions. Tests keep the compilers from inlining these methods, and from taking slow().
 */
final class Runners {
    static final int THREADS = 120;
    static final int WARM_LAPS = 3000;
    static final Leg[] LEGS = {new Copy(), new Clock(), new Climb(), new Stroll()};
    static volatile boolean started;

    /** Only its runner's frames hold it. */
    static final class Baton {
        final Object[] from = {this, this, this, this};
        final Object[] to = new Object[from.length];
        int length = from.length;
        long sum;
    }

    interface Leg {
        void run(Baton baton);
    }

    /** Calls a stub, and the collector's barriers. */
    static final class Copy implements Leg {
        @Override
        public void run(Baton baton) {
            System.arraycopy(baton.from, 0, baton.to, 0, baton.length);
        }
    }

    /** Calls native code without telling the JVM. */
    static final class Clock implements Leg {
        @Override
        public void run(Baton baton) {
            baton.sum += System.nanoTime();
        }
    }

    /** Spends its time in prologs and epilogs. */
    static final class Climb implements Leg {
        @Override
        public void run(Baton baton) {
            baton.sum += first(baton.sum);
        }
    }

    /** Goes into the interpreter, and from there into compiled code. */
    static final class Stroll implements Leg {
        @Override
        public void run(Baton baton) {
            baton.sum += slow(baton.sum);
        }
    }

    private Runners() {
    }

    private static long first(long value) {
        return second(second(value)) + 1;
    }

    private static long second(long value) {
        return third(third(value)) + 1;
    }

    private static long third(long value) {
        return value + 1;
    }

    private static long slow(long value) {
        return third(value) + 1;
    }

    private static void lap(Baton baton) {
        for (Leg leg : LEGS) {
            leg.run(baton);
        }
    }

    private static Object race(CountDownLatch ready, AtomicInteger away) {
        var baton = new Baton();
        // Where priorities count, this leaves time for the thread that answers.
        Thread.currentThread().setPriority(Thread.MIN_PRIORITY);
        ready.countDown();
        while (!started) {
            LockSupport.park();
        }
        away.incrementAndGet();
        while (true) {
            lap(baton);
        }
    }

    static Answers run() throws InterruptedException {
        var warm = new Baton();
        for (int i = 0; i < WARM_LAPS; i++) {
            lap(warm);
        }
        var ready = new CountDownLatch(THREADS);
        var away = new AtomicInteger();
        var threads = new Thread[THREADS];
        for (int i = 0; i < THREADS; i++) {
            threads[i] = Main.start("runner", () -> race(ready, away));
        }
        ready.await();
        started = true;
        for (Thread thread : threads) {
            LockSupport.unpark(thread);
        }
        while (away.get() < THREADS) {
            Thread.sleep(1);
        }
        return new Answers().put("runners", THREADS);
    }
}
