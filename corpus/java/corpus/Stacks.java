package corpus;

import java.lang.ref.Reference;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Objects that only a frame holds. */
final class Stacks {
    static final int VIRTUAL = 20;
    static volatile boolean released;
    static volatile long turns;
    static Thread resumed;

    static class Cart {
        long total;

        long total() {
            return total;
        }
    }

    static final class FreeCart extends Cart {
        @Override
        long total() {
            return 0;
        }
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
        return cart.total();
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
        checkout(new Cart(), true);
        Reference.reachabilityFence(basket);
        return null;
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

    /** Compiled code has relied on there being one kind of Cart. */
    static Answers deoptimise() throws ClassNotFoundException {
        Class.forName(Stacks.class.getName() + "$FreeCart");
        return new Answers();
    }

    private static Object turn(Spun spun) {
        while (!released) {
            turns = ++spun.turns;
        }
        return spun;
    }

    static Thread startVirtual(Runnable work) throws ReflectiveOperationException {
        return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
            .invoke(null, work);
    }

    /** A thread that is always in Java code, and so at no safepoint. */
    static Answers spin(boolean virtual) throws InterruptedException, ReflectiveOperationException {
        Runnable work = () -> {
            var spun = new Spun();
            Thread.yield();
            turn(spun);
        };
        if (virtual) {
            startVirtual(work);
        } else {
            new Thread(work).start();
        }
        while (turns < 5000000) {
            Thread.sleep(1);
        }
        return new Answers();
    }

    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        Thread.yield();
        turn(new Spun());
    }

    /** A virtual thread that runs again. Only its innermost frames have left the heap. */
    static Answers resumeVirtual() throws ReflectiveOperationException, InterruptedException {
        resumed = startVirtual(() -> {
            var parked = new Parked();
            descend(50);
            Reference.reachabilityFence(parked);
        });
        while (turns == 0) {
            Thread.sleep(1);
        }
        return new Answers();
    }

    static Answers release() throws InterruptedException {
        released = true;
        resumed.join();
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
            threads[i] = startVirtual(work);
        }
        started.await();
        for (Thread thread : threads) {
            Main.awaitWaiting(thread);
        }
        return new Answers().put("parked", VIRTUAL);
    }
}
