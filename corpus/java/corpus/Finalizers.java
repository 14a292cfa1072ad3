package corpus;

import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** A finalizer and a cleaner that never return, and what piles up behind them. */
@SuppressWarnings({"deprecation", "removal"})
final class Finalizers {
    static final int PENDING = 1000;
    static final int REGISTERED = 50;
    static final int UNCLEANED = 70;
    static final int CLEANABLE = 30;

    static final CountDownLatch STUCK = new CountDownLatch(2);
    static final CountDownLatch NEVER = new CountDownLatch(1);
    static final Cleaner CLEANER = Cleaner.create();
    static final List<Object> KEPT = new ArrayList<>();

    static final class Blocker {
        @Override
        protected void finalize() {
            block();
        }
    }

    static class Resource {
        static int closed;
        final byte[] buffer = new byte[1024];

        @Override
        protected void finalize() {
            closed++;
        }
    }

    static final class Dropped extends Resource {
    }

    static final class Kept extends Resource {
    }

    static final class Handle {
    }

    static final class Release implements Runnable {
        @Override
        public void run() {
            block();
        }
    }

    private Finalizers() {
    }

    static void block() {
        STUCK.countDown();
        try {
            NEVER.await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Collects. The second round returns once the first one's references are all queued. */
    private static void collectAndEnqueue() throws InterruptedException {
        var queue = new ReferenceQueue<Object>();
        for (int round = 0; round < 2; round++) {
            var marker = new PhantomReference<>(new Object(), queue);
            System.gc();
            queue.remove();
            marker.clear();
        }
    }

    static Answers run() throws InterruptedException {
        new Blocker();
        CLEANER.register(new Handle(), new Release());
        System.gc();
        STUCK.await();
        for (int i = 0; i < PENDING; i++) {
            new Dropped();
        }
        for (int i = 0; i < REGISTERED; i++) {
            KEPT.add(new Kept());
        }
        for (int i = 0; i < UNCLEANED + CLEANABLE; i++) {
            var handle = new Handle();
            CLEANER.register(handle, new Release());
            if (i < CLEANABLE) {
                KEPT.add(handle);
            }
        }
        collectAndEnqueue();
        return new Answers().put("pending", PENDING).put("registered", REGISTERED)
            .put("uncleaned", UNCLEANED).put("cleanable", CLEANABLE);
    }
}
