package corpus;

import java.io.FileInputStream;
import java.io.IOException;
import java.lang.invoke.LambdaMetafactory;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Timer;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;

/** Threads, open files, classes and direct buffers, in cases that are joined by '+'. */
final class Resources {
    private static final int THREADS = 420;
    private static final int POOL = 220;
    private static final int FILES = 600;
    private static final int CLASSES = 1200;

    private static final Map<Integer, Session> SESSIONS = new HashMap<>();
    private static final Map<Integer, Journal> JOURNALS = new HashMap<>();
    private static final List<Socket> CONNECTIONS = new ArrayList<>();
    private static final List<Object> KEPT = new ArrayList<>();
    private static final CountDownLatch NEVER = new CountDownLatch(1);

    private Resources() {
    }

    static Answers run(String cases) throws Exception {
        for (String name : cases.split("\\+")) {
            plant(name);
        }
        return new Answers().put("threads", THREADS).put("files", FILES).put("classes", CLASSES);
    }

    private static void plant(String name) throws Exception {
        switch (name) {
            case "sessions":
                repeat(THREADS, Resources::logIn);
                break;
            case "timers":
                repeat(THREADS, i -> remind());
                break;
            case "shippers":
                repeat(THREADS, i -> new Shipper());
                break;
            case "stuck":
                submitStuck();
                break;
            case "pools":
                startPools();
                break;
            case "journals":
                repeat(FILES, Resources::openJournal);
                break;
            case "dropped":
                repeat(FILES, i -> peek());
                break;
            case "close-wait":
                connect(true);
                break;
            case "connections":
                connect(false);
                break;
            case "classes":
                repeat(CLASSES, i -> compileRule());
                break;
            case "direct":
                repeat(48, i -> KEPT.add(ByteBuffer.allocateDirect(1 << 20)));
                break;
            default:
                throw new IllegalArgumentException("no case " + name);
        }
    }

    private interface Request {
        void handle(int id) throws Exception;
    }

    private static void repeat(int count, Request request) throws Exception {
        for (int i = 0; i < count; i++) {
            request.handle(i);
        }
    }

    private static final class Session {
        private final ExecutorService mailbox = Executors.newSingleThreadExecutor();
    }

    private static void logIn(int id) throws Exception {
        var session = new Session();
        session.mailbox.submit(() -> id).get();
        SESSIONS.put(id, session);
    }

    private static void remind() {
        new Timer(true).purge();
    }

    private static void drain(BlockingQueue<Object> queue) {
        try {
            while (true) {
                queue.take();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static final class Shipper implements Runnable {
        private final BlockingQueue<Object> outbox = new LinkedBlockingQueue<>();

        Shipper() {
            new Thread(this).start();
        }

        @Override
        public void run() {
            drain(outbox);
        }
    }

    private static Object awaitReply() throws InterruptedException {
        NEVER.await();
        return null;
    }

    private static void submitStuck() throws Exception {
        ExecutorService pool = Executors.newCachedThreadPool();
        repeat(THREADS, i -> pool.submit(Resources::awaitReply));
    }

    private static final class Worker implements Runnable {
        final BlockingQueue<Object> jobs;

        Worker(BlockingQueue<Object> jobs) {
            this.jobs = jobs;
        }

        @Override
        public void run() {
            drain(jobs);
        }
    }

    /** An executor with a limit, and a pool that is written by hand. */
    private static void startPools() throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(POOL);
        var jobs = new LinkedBlockingQueue<Object>();
        repeat(POOL, i -> pool.submit(Resources::awaitReply));
        repeat(POOL, i -> new Thread(new Worker(jobs)).start());
    }

    private static String file() throws IOException {
        return Files.writeString(Path.of("journal"), "entry").toString();
    }

    private static final class Journal {
        final FileInputStream stream;

        Journal(FileInputStream stream) {
            this.stream = stream;
        }
    }

    private static void openJournal(int id) throws IOException {
        JOURNALS.put(id, new Journal(new FileInputStream(file())));
    }

    private static int peek() throws IOException {
        return new FileInputStream("/proc/self/exe").read();
    }

    private static void connect(boolean hangUp) throws Exception {
        try (var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            for (int i = 0; i < FILES; i++) {
                CONNECTIONS.add(new Socket(server.getInetAddress(), server.getLocalPort()));
                Socket peer = server.accept();
                if (hangUp) {
                    peer.close();
                } else {
                    KEPT.add(peer);
                }
            }
            CONNECTIONS.remove(0).close();
        }
    }

    private static void rule() {
    }

    private static void compileRule() throws Exception {
        var lookup = MethodHandles.lookup();
        var plain = MethodType.methodType(void.class);
        LambdaMetafactory.metafactory(lookup, "run", MethodType.methodType(Runnable.class), plain,
                lookup.findStatic(Resources.class, "rule", plain), plain);
    }
}
