package corpus;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

/** Objects that have survived known numbers of minor collections. */
final class Ages {
    static final int COUNT = 1000;

    static Thrice[] thrice;
    static Once[] once;
    static Never[] never;
    static byte[] scratch;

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
