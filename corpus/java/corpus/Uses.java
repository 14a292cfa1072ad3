package corpus;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Timer;
import java.util.concurrent.CompletableFuture;

/**
 * Adds and removes in many ways. A comment FIELD:ROLE says what its line does to a field of Uses,
 * or to one that is named in full. A * means at start, and a + a collection within the collection.
 */
final class Uses {
    private static final List<Object> ALL = new ArrayList<>(); // ALL:creates*

    private final Map<Long, Long> direct = new HashMap<>(); // direct:creates*
    private final Map<Integer, Integer> table = load();
    private final List<Integer> first = new ArrayList<>(); // first:creates*
    private final List<Integer> second = new ArrayList<>(); // second:creates*
    private final List<Integer> swept = new ArrayList<>(); // swept:creates*
    private final List<Integer> captured = new ArrayList<>(); // captured:creates*
    private final List<Integer> bound = new ArrayList<>(); // bound:creates*
    private final List<Integer> escaping = new ArrayList<>(); // escaping:creates*
    private final List<Integer> guarded = new ArrayList<>(); // guarded:creates*
    private final Map<Integer, Integer> iterated = new HashMap<>(); // iterated:creates*
    private final Map<Integer, List<Integer>> nested = new HashMap<>(); // nested:creates*
    private final Map<Integer, Integer> recent = new Recent(); // recent:creates*
    private final String[] slots = new String[8]; // slots:creates*
    private final Runnable later;
    private List<Integer> replaced = new ArrayList<>(); // replaced:creates*
    private List<Integer> lazy;
    private Node chain;

    private Uses() {
        ALL.add(this); // ALL:adds
        later = () -> captured.add(1); // captured:adds
    }

    private static final class Node {
        final Node next;

        Node(Node next) {
            this.next = next;
        }
    }

    private interface Sweeper {
        void sweep(long time, List<Integer> items);
    }

    private static class Base {
        final Queue<Integer> queue = new ArrayDeque<>(); // corpus.Uses$Base.queue:creates*

        Queue<Integer> queue() {
            return queue;
        }
    }

    private static final class Derived extends Base implements Sweeper {
        @Override
        public void sweep(long time, List<Integer> items) {
            items.clear(); // swept:removes
            queue.offer(1); // corpus.Uses$Base.queue:adds
            queue().poll(); // corpus.Uses$Base.queue:removes
        }
    }

    /** It is loaded but never linked, so the JVM leaves its bytecode as it was. */
    private static final class Unlinked {
        Runnable forget(Uses uses) {
            return () -> uses.first.remove(0); // first:removes
        }
    }

    @SuppressWarnings("serial")
    private static final class Recent extends LinkedHashMap<Integer, Integer> {
        @Override
        protected boolean removeEldestEntry(Map.Entry<Integer, Integer> eldest) {
            return size() > 2; // recent:removes
        }
    }

    /** Running a method makes the JVM rewrite it further. */
    static Answers run() {
        var uses = new Uses();
        uses.remember(1);
        uses.throughLocals();
        uses.throughOthers(new Derived());
        uses.replace(Unlinked.class.getName());
        return new Answers();
    }

    private static Map<Integer, Integer> load() {
        var table = new HashMap<Integer, Integer>(); // table:creates*
        table.put(1, 2); // table:adds*
        return Collections.unmodifiableMap(table);
    }

    void remember(long key) {
        direct.put(key, key * 2 + table.get(1) + table.size()); // direct:adds
    }

    void throughLocals() {
        for (int i = 0; i < 2; i++) {
            List<Integer> items = first;
            items.add(i); // first:adds
        }
        for (int i = 0; i < 2; i++) {
            List<Integer> items = second;
            items.clear(); // second:removes
        }
    }

    void throughOthers(Sweeper sweeper) {
        sweeper.sweep(1, swept);
        List.of(1).forEach(bound::add); // bound:adds
        CompletableFuture.completedFuture(escaping); // escaping:escapes
        List<Integer> group = nested.computeIfAbsent(1, key -> new ArrayList<>()); // nested:adds
        group.add(1); // nested:adds+
        Iterator<Integer> keys = iterated.keySet().iterator();
        while (keys.hasNext()) {
            keys.next();
            keys.remove(); // iterated:removes
        }
    }

    void locked(int key) {
        List<Integer> items = guarded;
        synchronized (items) {
            try {
                switch (key) {
                    case 1:
                    case 2:
                    case 3:
                        items.add(key); // guarded:adds
                        break;
                    default:
                        new Timer().cancel();
                }
            } catch (IllegalStateException e) {
                items.removeIf(item -> item == key); // guarded:removes
            }
        }
    }

    void replace(String text) {
        replaced = new ArrayList<>(); // replaced:creates replaced:removes
        if (lazy == null) {
            lazy = new ArrayList<>(); // lazy:creates
        }
        chain = new Node(chain); // chain:adds
        slots[0] = text; // slots:adds slots:calls
        slots[1] = null; // slots:removes
    }
}
