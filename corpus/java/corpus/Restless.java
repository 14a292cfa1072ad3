package corpus;

import java.lang.ref.Reference;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * Objects that a concurrent collector keeps moving, each held in one way only. Garbage lies between
 * them, and threads wake now and then, so that some of their frames are updated and others are not.
 */
final class Restless {
    private static final int THREADS = 6;
    private static final int DEPTH = 30;
    private static final int SLABS = 12;
    private static final int SLAB_LENGTH = 36_000;
    private static final int RUNGS = 20_000;
    private static final Object[][] SHELF = new Object[SLABS][];
    private static Rung ladder;
    private static volatile Object scrap;

    /** Only a frame of a platform thread holds it. */
    private static final class Token {
    }

    /** Only a frame of a virtual thread holds it. */
    private static final class Ticket {
    }

    /** Only an array holds it that is too long for a small page of ZGC. */
    private static final class Tile {
    }

    private static final class Rung {
        private Rung next;
    }

    private Restless() {
    }

    private static void descend(int depth, boolean virtual, long pause, CountDownLatch ready) {
        Object held = virtual ? new Ticket() : new Token();
        scrap = new byte[2000];
        if (depth > 1) {
            descend(depth - 1, virtual, pause, ready);
        } else {
            ready.countDown();
            while (!Stacks.released) {
                if (pause > 0) {
                    LockSupport.parkNanos(pause);
                } else {
                    Thread.yield();
                }
            }
        }
        Reference.reachabilityFence(held);
    }

    private static void startThreads(boolean virtual) throws Exception {
        var ready = new CountDownLatch(THREADS);
        for (int i = 0; i < THREADS; i++) {
            long pause = 2_000_000L << 3 * i;
            Runnable work = () -> descend(DEPTH, virtual, pause, ready);
            if (virtual) {
                Stacks.startVirtual(work);
            } else {
                new Thread(work).start();
            }
        }
        ready.await();
    }

    static Answers run() throws Exception {
        boolean virtual = Runtime.version().feature() >= 21;
        for (int i = 0; i < SLABS; i++) {
            SHELF[i] = new Object[SLAB_LENGTH + i];
            SHELF[i][SLAB_LENGTH - 1] = new Tile();
        }
        for (int i = 0; i < RUNGS; i++) {
            var rung = new Rung();
            rung.next = ladder;
            ladder = rung;
            scrap = new byte[100];
        }
        startThreads(false);
        if (virtual) {
            startThreads(true);
        }
        Main.start("shuffler", Restless::shuffle);
        return new Answers().put("Token", THREADS * DEPTH).put("Tile", SLABS).put("Rung", RUNGS)
            .put("Ticket", virtual ? THREADS * DEPTH : 0);
    }

    /** A virtual thread whose frames are forever being moved to the heap and back. */
    static Answers yieldForever() throws Exception {
        var ready = new CountDownLatch(1);
        Stacks.startVirtual(() -> descend(DEPTH, true, 0, ready));
        ready.await();
        return new Answers().put("Ticket", DEPTH);
    }

    /** Leaves holes among the long arrays, and instances of classes that are unloaded. */
    private static Object shuffle() throws Exception {
        var random = new Random(1);
        while (true) {
            int i = random.nextInt(SLABS);
            SHELF[i] = SHELF[i].clone();
            scrap = Loaders.load(20);
            Thread.sleep(5);
        }
    }
}
