package libraries;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Usage: java libraries.Main CASE...
 * Fills the structures of the named cases side by side, prints a line of JSON and waits for the
 * end of the input. Each case takes about 2 MiB, so that none is too small a part of the heap.
 */
public final class Main {
    private static final Map<String, Case> CASES = new HashMap<>();

    private Main() {
    }

    public static void main(String[] names) throws Exception {
        ExecutorService worker = Executors.newSingleThreadExecutor();
        for (String name : names) {
            worker.submit(() -> serve(name)).get();
        }
        System.gc();
        System.out.println("{\"cases\": " + names.length + "}");
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }

    private static Case serve(String name) throws Exception {
        Class<?> type = Class.forName("libraries." + name);
        Case chosen = (Case) type.getDeclaredConstructor().newInstance();
        CASES.put(name, chosen);
        for (int i = 0; i < chosen.requests(); i++) {
            chosen.handle(i);
        }
        return chosen;
    }
}
