package service;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/** Healthy: a memo table has no limit and no removal, but its keys are six languages. */
final class Translations {
    static Object start() throws Exception {
        Translator translator = new Translator();
        AtomicInteger next = new AtomicInteger();
        Service.load("client", 5_000, () -> {
            int id = next.incrementAndGet();
            return translator.translate(Language.values()[id % 6], "message." + id % 12_000);
        });
        return translator;
    }
}

enum Language { ENGLISH, FRENCH, GERMAN, ITALIAN, POLISH, SPANISH }

final class Phrasebook {
    final Map<String, String> phrases = new HashMap<>();

    Phrasebook(Language language) {
        for (int i = 0; i < 12_000; i++) {
            phrases.put("message." + i, language + Service.text(i, 240));
        }
    }
}

final class Translator {
    private final Map<Language, Phrasebook> books = new ConcurrentHashMap<>();

    String translate(Language language, String key) {
        return books.computeIfAbsent(language, Phrasebook::new).phrases.get(key);
    }
}
