package hangs;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Vector;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Usage: hangs.Main CASE[,CASE...] [MILLISECONDS]. Starts each case, lets it run for that long,
 * prints the planted threads' ids, and waits.
 */
public final class Main {
    interface Job {
        void run() throws Exception;
    }

    private static final Map<String, String> IDS = new ConcurrentHashMap<>();
    private static final List<Object> KEPT = new Vector<>();

    public static void main(String[] args) throws Exception {
        for (String name : args[0].split(",")) {
            KEPT.add(Class.forName("hangs." + name).getDeclaredConstructor().newInstance());
        }
        Thread.sleep(args.length > 1 ? Integer.parseInt(args[1]) : 500);
        System.out.println(IDS.toString().replace('=', ':'));
        System.in.read();
        System.exit(0);
    }

    static Runnable unchecked(Job job) {
        return () -> {
            try {
                job.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
    }

    static Thread start(String name, Job job) {
        Thread thread = new Thread(unchecked(() -> {
            Path self = Files.readSymbolicLink(Path.of("/proc/thread-self"));
            IDS.put('"' + name + '"', self.getFileName().toString());
            job.run();
        }), name);
        thread.start();
        return thread;
    }

    /** Starts threads once those before them have had the time to take their locks. */
    static void later(String name, int count, Job job) throws InterruptedException {
        Thread.sleep(100);
        for (int i = 0; i < count; i++) {
            start(name + "-" + i, job);
        }
    }

    static void repeat(String name, int count, Job job) throws InterruptedException {
        later(name, count, () -> {
            for (;;) {
                job.run();
            }
        });
    }

    /** Needs JDK 21. */
    static void startVirtual(Job job) throws ReflectiveOperationException {
        KEPT.add(Thread.class.getMethod("startVirtualThread", Runnable.class)
                .invoke(null, unchecked(job)));
    }

    /** A connection whose peer never answers. */
    static Socket silent() throws IOException {
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        KEPT.add(server);
        return new Socket(server.getInetAddress(), server.getLocalPort());
    }
}
