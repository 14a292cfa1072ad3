package corpus;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Hashtable;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.Vector;
import java.util.WeakHashMap;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingDeque;
import java.util.concurrent.LinkedBlockingQueue;

/** One of each of the library's collections, each with the same number of entries. */
final class Containers {
    static final int ENTRIES = 37;

    static Object[] all;
    static Key[] keys;

    /** Hashes so badly that hash tables turn their chains into trees. */
    static final class Key implements Comparable<Key> {
        final int number;

        Key(int number) {
            this.number = number;
        }

        @Override
        public int compareTo(Key other) {
            return Integer.compare(number, other.number);
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Key && ((Key) other).number == number;
        }

        @Override
        public int hashCode() {
            return Math.min(number, 20);
        }
    }

    static final class Value {
        final int number;

        Value(int number) {
            this.number = number;
        }
    }

    private Containers() {
    }

    static Answers run() {
        List<Collection<Key>> collections = List.of(new ArrayList<>(), new Vector<>(),
            new LinkedList<>(), new ArrayDeque<>(), new PriorityQueue<>(), new HashSet<>(),
            new TreeSet<>(), new CopyOnWriteArrayList<>(), new ConcurrentLinkedQueue<>(),
            new LinkedBlockingQueue<>(), new LinkedBlockingDeque<>(), new ArrayBlockingQueue<>(40));
        List<Map<Key, Value>> maps = List.of(new HashMap<>(), new LinkedHashMap<>(),
            new TreeMap<>(), new Hashtable<>(), new IdentityHashMap<>(), new WeakHashMap<>(),
            new ConcurrentHashMap<>(), new ConcurrentSkipListMap<>());
        keys = new Key[ENTRIES + 5];
        for (int i = 0; i < keys.length; i++) {
            Key key = new Key(i);
            keys[i] = key;
            collections.forEach(collection -> collection.add(key));
            maps.forEach(map -> map.put(key, new Value(key.number)));
            if (i >= ENTRIES) {
                Key oldest = keys[i - ENTRIES];
                collections.forEach(collection -> collection.remove(oldest));
                maps.forEach(map -> map.remove(oldest));
            }
        }
        var both = new ArrayList<Object>(collections);
        both.addAll(maps);
        all = both.toArray();
        System.gc();
        return new Answers().put("entries", ENTRIES).put("containers", all.length);
    }
}
