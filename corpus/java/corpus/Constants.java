package corpus;

import java.lang.reflect.Field;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/**
 * Objects that only compiled code refers to. The compilers take a static final field for a
 * constant, and do not notice that it is cleared afterwards. It wants -Xbatch.
 */
final class Constants {
    static final Running RUNNING = new Running();
    static final Idle IDLE = new Idle();
    static volatile boolean warm;
    static volatile Object sink;

    /** A constant of a method that a thread is in. */
    static final class Running {
    }

    /** A constant of a method that has returned. */
    static final class Idle {
    }

    private Constants() {
    }

    /** Tests keep the compilers from inlining these methods. */
    private static void rest() {
        while (warm) {
            LockSupport.park();
        }
    }

    private static void restAndUse() {
        rest();
        sink = RUNNING;
    }

    private static void use() {
        sink = IDLE;
    }

    private static void work() {
        for (int i = 0; i < 20000; i++) {
            use();
            restAndUse();
        }
        sink = null;
        warm = true;
        restAndUse();
    }

    /** Through reflection, since javac warns of each mention of Unsafe. */
    private static void clear(String name) throws ReflectiveOperationException {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        Field instance = type.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Object unsafe = instance.get(null);
        Object offset = type.getMethod("staticFieldOffset", Field.class)
            .invoke(unsafe, Constants.class.getDeclaredField(name));
        type.getMethod("putObject", Object.class, long.class, Object.class)
            .invoke(unsafe, Constants.class, offset, null);
    }

    static Answers run(boolean virtual) throws ReflectiveOperationException, InterruptedException {
        Main.awaitWaiting(virtual ? Stacks.startVirtual(Constants::work)
            : Main.start("worker", Executors.callable((Runnable) Constants::work)));
        clear("RUNNING");
        clear("IDLE");
        return new Answers();
    }
}
