package libraries;

import com.codahale.metrics.MetricRegistry;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.EvictingQueue;
import com.google.common.collect.HashBasedTable;
import com.google.common.collect.HashBiMap;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Multimap;
import com.google.common.collect.Multimaps;
import com.google.common.collect.Table;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import net.sf.ehcache.CacheManager;
import net.sf.ehcache.Ehcache;
import net.sf.ehcache.Element;
import net.sf.ehcache.config.CacheConfiguration;
import net.sf.ehcache.config.Configuration;
import org.apache.logging.log4j.LogManager;
import org.springframework.cache.concurrent.ConcurrentMapCache;

final class CaffeineForEver implements Case {
    private final com.github.benmanes.caffeine.cache.Cache<Integer, Item> cache =
        Caffeine.newBuilder().build();

    public void handle(int request) {
        cache.put(request, new Item());
    }
}

final class CaffeineExpiring implements Case {
    private final com.github.benmanes.caffeine.cache.Cache<Integer, Item> cache =
        Caffeine.newBuilder().expireAfterWrite(1, TimeUnit.HOURS).build();

    public void handle(int request) {
        cache.put(request, new Item());
    }
}

final class GuavaFull implements Case {
    private final Cache<Integer, Item> cache = CacheBuilder.newBuilder().maximumSize(1800).build();

    public void handle(int request) {
        cache.put(request, new Item());
    }
}

final class GuavaWeighedFull implements Case {
    private final Cache<Integer, Item> cache =
        CacheBuilder.newBuilder().maximumWeight(1_800_000).weigher((key, item) -> 1000).build();

    public void handle(int request) {
        cache.put(request, new Item());
    }
}

final class GuavaSoftValues implements Case {
    private final Cache<String, Item> cache = CacheBuilder.newBuilder().softValues().build();

    public void handle(int request) {
        cache.put("k".repeat(500) + request, new Item());
    }
}

final class GuavaWeakKeys implements Case {
    private final Object[] keys = Stream.generate(Object::new).limit(2000).toArray();
    private final Cache<Object, Item> cache = CacheBuilder.newBuilder().weakKeys().build();

    public void handle(int request) {
        cache.put(keys[request], new Item());
    }
}

final class GuavaMultimap implements Case {
    private final Multimap<Integer, Item> items = ArrayListMultimap.create();

    public void handle(int request) {
        items.put(request, new Item());
    }
}

final class GuavaTable implements Case {
    private final Table<Integer, Integer, Item> items = HashBasedTable.create();

    public void handle(int request) {
        items.put(request, request, new Item());
    }
}

final class GuavaBiMap implements Case {
    private final HashBiMap<Integer, Item> items = HashBiMap.create();

    public void handle(int request) {
        items.put(request, new Item());
    }
}

final class GuavaFrozen implements Case {
    private final List<Item> list = ImmutableList.copyOf(items());
    private final Map<Item, Item> map =
        items().stream().collect(ImmutableMap.toImmutableMap(item -> item, item -> item));
    private final ImmutableListMultimap<Integer, Item> multimap =
        Multimaps.index(items(), Item::hashCode);

    private static List<Item> items() {
        return Stream.generate(Item::new).limit(2000).toList();
    }

    public void handle(int request) {
        list.get(request).run();
    }
}

final class EvictingFull implements Case {
    private final Queue<Item> queue = EvictingQueue.create(1800);

    public void handle(int request) {
        queue.add(new Item());
    }
}

final class SpringCache implements Case {
    private final ConcurrentMapCache cache = new ConcurrentMapCache("items");

    public void handle(int request) {
        cache.put(request, new Item());
    }
}

final class Ehcaches {
    private Ehcaches() {
    }

    static Ehcache create(CacheConfiguration cache) {
        Configuration manager = new Configuration().name(cache.getName()).cache(cache);
        manager.setUpdateCheck(false);
        return new CacheManager(manager).getEhcache(cache.getName());
    }
}

final class EhcacheForEver implements Case {
    private final Ehcache cache =
        Ehcaches.create(new CacheConfiguration("for-ever", 0).eternal(true));

    public void handle(int request) {
        cache.put(new Element(request, new Item()));
    }
}

final class EhcacheFull implements Case {
    private final Ehcache cache =
        Ehcaches.create(new CacheConfiguration("full", 1800).eternal(true));

    public void handle(int request) {
        cache.put(new Element(request, new Item()));
    }
}

final class EhcacheExpiring implements Case {
    private final Ehcache cache =
        Ehcaches.create(new CacheConfiguration("expiring", 0).timeToLiveSeconds(3600));

    public void handle(int request) {
        cache.put(new Element(request, new Item()));
    }
}

final class LoggerPerOrder implements Case {
    public int requests() {
        return 12_000;
    }

    public void handle(int request) {
        LogManager.getLogger("order-" + request);
    }
}

final class FixedTimers implements Case {
    private final MetricRegistry registry = new MetricRegistry();

    public void handle(int request) {
        registry.timer("route-" + request % 1500).update(1, TimeUnit.SECONDS);
    }
}
