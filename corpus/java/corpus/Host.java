package corpus;

import java.util.ArrayList;
import java.util.List;

/** A JVM that leaks, and that loads a library which starts another runtime. */
final class Host {
    static final int BLOCKS = 2000;
    static final List<byte[]> KEPT = new ArrayList<>();

    private Host() {
    }

    static Answers run(String library) {
        for (int i = 0; i < BLOCKS; i++) {
            KEPT.add(new byte[10_000]);
        }
        System.load(library);
        System.gc();
        return new Answers().put("blocks", BLOCKS);
    }
}
