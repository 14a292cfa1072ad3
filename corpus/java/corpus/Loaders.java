package corpus;

import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;

/** Classes that can be unloaded. */
final class Loaders {
    static final int ENTRIES = 400;
    private static final String PLUGIN = "corpus.Loaders$Plugin";

    /** Its class keeps the loader alive, and so the statics of the loader's classes. */
    static Object pinned;
    static Object[] survivors;

    /** Defines a copy of its own of the plugin's classes. */
    static final class PluginLoader extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith(PLUGIN)) {
                return super.loadClass(name, resolve);
            }
            try (InputStream in = getSystemResourceAsStream(name.replace('.', '/') + ".class")) {
                byte[] code = in.readAllBytes();
                return defineClass(name, code, 0, code.length);
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    public static final class Plugin implements IntFunction<Object> {
        static PluginEntry[] entries;

        /** Fills the static with that many entries, and returns one more. */
        @Override
        public Object apply(int count) {
            entries = new PluginEntry[count];
            for (int i = 0; i < count; i++) {
                entries[i] = new PluginEntry();
            }
            return new PluginEntry();
        }
    }

    public static final class PluginVisitor implements Runnable {
        @Override
        public void run() {
            new Plugin().apply(1);
            while (true) {
                LockSupport.park();
            }
        }
    }

    /** Has two statics of one type, of which only the second grows. */
    public static final class PluginLists implements Runnable {
        static final int LEAKED = 20000;
        static final List<String> INNOCENT = new ArrayList<>(List.of("a"));
        static final List<byte[]> LEAK = new ArrayList<>();

        @Override
        public void run() {
            for (int i = 0; i < LEAKED; i++) {
                LEAK.add(new byte[1000]);
            }
        }
    }

    public static final class PluginEntry {
        long first;
        long second;
        long third;
    }

    private Loaders() {
    }

    @SuppressWarnings("unchecked")
    static IntFunction<Object> load(int entries) throws ReflectiveOperationException {
        Class<?> type = new PluginLoader().loadClass(PLUGIN);
        var plugin = (IntFunction<Object>) type.getConstructor().newInstance();
        plugin.apply(entries);
        return plugin;
    }

    static Runnable loadLists() throws ReflectiveOperationException {
        Class<?> type = new PluginLoader().loadClass(PLUGIN + "Lists");
        var lists = (Runnable) type.getConstructor().newInstance();
        lists.run();
        return lists;
    }

    static Class<?> loadOnly() throws ClassNotFoundException {
        return new PluginLoader().loadClass(PLUGIN);
    }

    static Object loadAndClose() throws IOException, ReflectiveOperationException {
        URL[] path = {Loaders.class.getProtectionDomain().getCodeSource().getLocation()};
        try (var loader = new URLClassLoader(path, null)) {
            return loader.loadClass(PLUGIN).getConstructor().newInstance();
        }
    }

    static void plant() throws ReflectiveOperationException {
        pinned = load(ENTRIES);
    }

    /** Leaves a thread waiting in the plugin's code. */
    static Answers visit() throws ReflectiveOperationException, InterruptedException {
        Class<?> type = new PluginLoader().loadClass(PLUGIN + "Visitor");
        var visitor = new Thread((Runnable) type.getConstructor().newInstance());
        visitor.start();
        Main.awaitWaiting(visitor);
        return new Answers();
    }

    private static void interleave() throws ReflectiveOperationException {
        survivors = new Object[100000];
        IntFunction<Object> plugin = null;
        for (int i = 0; i < survivors.length; i++) {
            if (i % 1000 == 0) {
                plugin = load(0);
            }
            survivors[i] = i % 10 == 0 ? plugin.apply(0) : new Basics.Item();
        }
    }

    /**
     * Leaves dead objects of unloaded classes among live ones in the old generation. It wants G1
     * with ExplicitGCInvokesConcurrent and MaxTenuringThreshold=0.
     */
    static Answers leaveDebris() throws ReflectiveOperationException {
        var classes = ManagementFactory.getClassLoadingMXBean();
        interleave();
        System.gc();
        for (int i = 0; i < survivors.length; i += 10) {
            survivors[i] = null;
        }
        while (classes.getUnloadedClassCount() < 200) {
            System.gc();
        }
        // New classes take the places of the old, so that stale headers name the wrong class.
        plant();
        return new Answers().put("items", survivors.length / 10 * 9);
    }
}
