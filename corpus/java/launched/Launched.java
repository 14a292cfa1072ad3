package launched;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * Run from its source, so that the class has a loader of its own, as in a Spring Boot jar. The loop
 * is long enough for main() to be compiled, with the list as a constant.
 */
public final class Launched {
    static final int COUNT = 100000;
    static final List<String> INNOCENT = new ArrayList<>(List.of("a"));
    static final List<byte[]> LEAK = new ArrayList<>();

    private Launched() {
    }

    public static void main(String[] args) throws IOException {
        int rounds = 0;
        while (true) {
            LEAK.add(new byte[80]);
            if (++rounds == COUNT) {
                rest();
            }
        }
    }

    private static void rest() throws IOException {
        System.out.println("{\"count\": " + COUNT + "}");
        System.in.read();
        System.exit(0);
    }
}
