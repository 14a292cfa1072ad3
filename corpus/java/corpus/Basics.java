package corpus;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;

/** A little of everything that an idle heap holds. */
final class Basics {
    static final int ITEMS = 5000;
    static final int LINKS = 20000;
    static final int LITTER = 777;
    static final int COPIES = 300;
    static final int LARGE = 3 << 20;

    /** Alone holds itself, the items and their tags. */
    static Item[] items;
    static Link chain;
    static Values values;
    static String[] copies;
    static String[] wideCopies;
    static String[] sharers;
    static String interned;
    static long[][] large;
    static Reference<?> soft;
    static Reference<?> weak;
    static Reference<?> phantom;
    static Object scratch;

    static final class Tag {
        int number;
    }

    static final class Item {
        final Tag tag = new Tag();
        long price;
    }

    static final class Link {
        final Link next;

        Link(Link next) {
            this.next = next;
        }
    }

    static class Base {
        final short inherited = -12345;
        final byte small = -7;
    }

    static final class Values extends Base {
        final boolean flag = true;
        final char letter = 'x';
        final int count = -123456789;
        final long total = 1234567890123L;
        final float ratio = 1.5f;
        final double mean = -2.25;
        final String text = "na\u00efve \u2603";
        final Object nothing = null;
    }

    static final class SoftlyHeld {
    }

    static final class WeaklyHeld {
    }

    static final class PhantomHeld {
    }

    static final class Litter {
    }

    private Basics() {
    }

    private static String[] copiesOf(String text) {
        var all = new String[COPIES];
        for (int i = 0; i < COPIES; i++) {
            all[i] = new String(text.toCharArray());
        }
        return all;
    }

    private static void plantStrings() {
        copies = copiesOf("planted-".repeat(8));
        interned = "planted-".repeat(8).intern();
        wideCopies = copiesOf("\u03c9mega-".repeat(8));
        sharers = new String[COPIES];
        sharers[0] = "shared-".repeat(100);
        for (int i = 1; i < COPIES; i++) {
            sharers[i] = new String(sharers[0]);
        }
    }

    static Answers run() throws ReflectiveOperationException {
        items = new Item[ITEMS];
        for (int i = 0; i < ITEMS; i++) {
            items[i] = new Item();
        }
        for (int i = 0; i < LINKS; i++) {
            chain = new Link(chain);
        }
        values = new Values();
        large = new long[][] {new long[LARGE / Long.BYTES], new long[LARGE / Long.BYTES]};
        plantStrings();
        Loaders.plant();
        System.gc();
        return new Answers().put("items", ITEMS).put("links", LINKS).put("copies", COPIES)
            .put("large", LARGE).put("plugin_entries", Loaders.ENTRIES);
    }

    /** What the next collection would take away. It also opens an allocation buffer. */
    static Answers litter() {
        soft = new SoftReference<>(new SoftlyHeld());
        weak = new WeakReference<>(new WeaklyHeld());
        phantom = new PhantomReference<>(new PhantomHeld(), new ReferenceQueue<>());
        for (int i = 0; i < LITTER; i++) {
            scratch = new Litter();
        }
        scratch = null;
        return new Answers().put("litter", LITTER);
    }

    static Answers collect() {
        System.gc();
        return new Answers();
    }
}
