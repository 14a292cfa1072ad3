package corpus;

import java.lang.ref.Reference;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Objects that only a frame holds. */
final class Stacks {
    static final int VIRTUAL = 20;
    static volatile boolean released;
    static volatile long turns;

    static final class Cart {
        long total;
    }

    static final class Basket {
    }

    static final class Spun {
        volatile long turns;
    }

    static final class Parked {
    }

    private Stacks() {
    }

    private static void rest() {
        while (!released) {
            LockSupport.park();
        }
    }

    /** Tests have the compilers take this method, with pay() inlined, or leave it interpreted. */
    private static long checkout(Cart cart, boolean wait) {
        pay(wait);
        return cart.total;
    }

    private static void pay(boolean wait) {
        if (wait) {
            rest();
        }
    }

    private static Object shop() {
        for (int i = 0; i < 20000; i++) {
            turns += checkout(new Cart(), i % 2 == 0);
        }
        released = false;
        var basket = new Basket();
        checkout(escaped(), true);
        Reference.reachabilityFence(basket);
        return null;
    }

    private static Cart escaped() {
        return new Cart();
    }

    static Answers run() throws InterruptedException {
        released = true;
        Thread shopper = Main.start("shopper", Stacks::shop);
        Main.awaitWaiting(shopper);
        System.gc();
        var frames = new StringBuilder();
        for (StackTraceElement frame : shopper.getStackTrace()) {
            if (frame.getClassName().equals(Stacks.class.getName())) {
                frames.append(frame.getMethodName()).append(':').append(frame.getLineNumber());
                frames.append(' ');
            }
        }
        return new Answers().put("frames", frames.toString().trim());
    }

    private static Object turn(Spun spun) {
        while (!released) {
            turns = ++spun.turns;
        }
        return spun;
    }

    /** A thread that is always in Java code, and so at no safepoint. */
    static Answers spin() throws InterruptedException {
        Main.start("spinner", () -> turn(new Spun()));
        while (turns < 5000000) {
            Thread.sleep(1);
        }
        return new Answers();
    }

    /** Needs JDK 21. */
    static Answers parkVirtual() throws ReflectiveOperationException, InterruptedException {
        var started = new CountDownLatch(VIRTUAL);
        var threads = new Thread[VIRTUAL];
        Runnable work = () -> {
            var parked = new Parked();
            started.countDown();
            rest();
            Reference.reachabilityFence(parked);
        };
        for (int i = 0; i < VIRTUAL; i++) {
            threads[i] = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                .invoke(null, work);
        }
        started.await();
        for (Thread thread : threads) {
            Main.awaitWaiting(thread);
        }
        return new Answers().put("parked", VIRTUAL);
    }
}
