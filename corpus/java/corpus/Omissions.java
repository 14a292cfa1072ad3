package corpus;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

/** Heaps of which an hprof file leaves something out. */
final class Omissions {
    static final int LOADERS = 8;
    static final int BALLAST = 200 << 10;
    static final int TAIL = 1000;
    /** As 8-byte ids, so many elements do not fit into a record. */
    static final int TOO_LONG = 540_000_000;

    static final List<Object> KEPT = new ArrayList<>();
    static Object[] table;
    static byte[][] zeroed;

    static final ClassValue<Object> INSTANCES = new ClassValue<>() {
        @Override
        protected Object computeValue(Class<?> type) {
            try {
                return type.getConstructor().newInstance();
            } catch (ReflectiveOperationException e) {
                throw new IllegalStateException(e);
            }
        }
    };

    @Retention(RetentionPolicy.RUNTIME)
    public @interface Marked {
    }

    public interface Face {
    }

    /** Reflection is asked only about its interfaces, so its cache does not name it. */
    public static final class Faced implements Face {
    }

    @Marked
    public static final class Guest {
        static byte[] ballast = new byte[BALLAST];

        public static void touch() {
        }
    }

    static final class Item {
    }

    private Omissions() {
    }

    private static Class<?> loadGuest() throws ClassNotFoundException {
        URL[] path = {Omissions.class.getProtectionDomain().getCodeSource().getLocation()};
        return new URLClassLoader(path, null).loadClass(Guest.class.getName());
    }

    private static Object reflectOn(Class<?> type) throws ReflectiveOperationException {
        Method touch = type.getMethod("touch");
        // After many calls the JDK generates a class that refers to this one.
        for (int i = 0; i < 300; i++) {
            touch.invoke(null);
        }
        type.getAnnotations();
        type.getClassLoader().loadClass(Faced.class.getName()).getInterfaces();
        return type.getConstructor().newInstance();
    }

    /** Loaders whose classes have filled their caches. They are garbage unless told to "keep". */
    static Answers reflect(String how) throws ReflectiveOperationException {
        for (int i = 0; i < LOADERS; i++) {
            Class<?> type = loadGuest();
            Object guest = how.endsWith("class-value") ? INSTANCES.get(type) : reflectOn(type);
            if (how.startsWith("keep")) {
                KEPT.add(guest);
            }
        }
        return new Answers().put("loaders", LOADERS);
    }

    /** Needs a heap of 3 GiB. */
    static Answers longArray() {
        table = new Object[TOO_LONG];
        for (int i = 1; i <= TAIL; i++) {
            table[TOO_LONG - i] = new Item();
        }
        return new Answers().put("items", TAIL);
    }

    /** Nearly all of the heap is zeros, as in a sanitized file. */
    static Answers zeros() {
        zeroed = new byte[2000][4000];
        for (int i = 0; i < 2000; i++) {
            KEPT.add(new String(new char[100]));
        }
        return new Answers().put("copies", KEPT.size());
    }
}
