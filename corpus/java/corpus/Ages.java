package corpus;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;

/** Objects that have survived known numbers of minor collections. */
final class Ages {
    static final int COUNT = 1000;
    static final int SHORT_INTS = 246;
    /** Two of these fit into a region of G1, and leave much of it unused. */
    static final int LONG_INTS = 100000;
    static final int LONG_ARRAYS = 12;

    static Thrice[] thrice;
    static Once[] once;
    static Never[] never;
    static byte[] scratch;
    static int[][] survivors;
    static int[] dropped;
    static Object[] locks;

    static final class Thrice {
    }

    static final class Once {
    }

    static final class Never {
    }

    private Ages() {
    }

    private static long collections(List<GarbageCollectorMXBean> collectors) {
        long sum = 0;
        for (var collector : collectors) {
            sum += collector.getCollectionCount();
        }
        return sum;
    }

    private static void collectYoung(List<GarbageCollectorMXBean> collectors) {
        long before = collections(collectors);
        while (collections(collectors) == before) {
            scratch = new byte[4096];
        }
    }

    /** Arrays of int, of which JDK 17 also makes its fillers. Some survive, and some are new. */
    static Answers plantArrays() {
        survivors = new int[COUNT][SHORT_INTS];
        collectYoung(ManagementFactory.getGarbageCollectorMXBeans());
        Arrays.fill(survivors, 0, COUNT / 2, null);
        for (int i = 0; i < LONG_ARRAYS; i++) {
            dropped = new int[LONG_INTS];
        }
        dropped = null;
        return new Answers().put("short", COUNT).put("short_bytes", 16 + 4 * SHORT_INTS)
            .put("long", LONG_ARRAYS).put("long_bytes", 16 + 4 * LONG_INTS);
    }

    private static int lockEach() {
        int locked = 0;
        for (Object lock : locks) {
            synchronized (lock) {
                locked++;
            }
        }
        return locked;
    }

    /** Survivors that change hands. With biased locking, that clears the age in their headers. */
    static Answers lose() throws InterruptedException {
        locks = new Object[2 * COUNT];
        for (int i = 0; i < locks.length; i++) {
            locks[i] = i % 2 == 0 ? new Once() : new Object();
        }
        lockEach();
        collectYoung(ManagementFactory.getGarbageCollectorMXBeans());
        Main.start("locker", Ages::lockEach).join();
        return new Answers().put("once", lockEach() / 2);
    }

    static Answers run() {
        var collectors = ManagementFactory.getGarbageCollectorMXBeans();
        System.gc();
        thrice = new Thrice[COUNT];
        for (int i = 0; i < COUNT; i++) {
            thrice[i] = new Thrice();
        }
        collectYoung(collectors);
        collectYoung(collectors);
        once = new Once[2 * COUNT];
        for (int i = 0; i < once.length; i++) {
            once[i] = new Once();
        }
        collectYoung(collectors);
        never = new Never[COUNT];
        for (int i = 0; i < COUNT; i++) {
            never[i] = new Never();
        }
        return new Answers().put("thrice", COUNT).put("once", once.length).put("never", COUNT);
    }
}
