package service;

import com.google.gson.Gson;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** Healthy: a scheduled task builds a new table of rules, and swaps it for the old one. */
final class FraudRules {
    static Object start() throws Exception {
        RuleBook book = new RuleBook();
        ScheduledExecutorService scheduler = Executors.newSingleThreadScheduledExecutor();
        for (int i = 0; i < 2; i++) {
            scheduler.submit(book::refresh).get();
        }
        scheduler.scheduleWithFixedDelay(book::refresh, 15, 15, TimeUnit.MINUTES);
        Service.load("client", 1_000,
            () -> book.find("merchant-" + ThreadLocalRandom.current().nextInt(50_000)));
        return book;
    }
}

final class Rule {
    String merchant;
    String condition;
}

final class RuleBook {
    private final Gson gson = new Gson();
    private volatile Map<String, Rule> byMerchant = new HashMap<>();

    void refresh() {
        Map<String, Rule> fresh = new HashMap<>();
        for (int i = 0; i < 40_000; i++) {
            Rule rule = gson.fromJson(download(i), Rule.class);
            fresh.put(rule.merchant, rule);
        }
        byMerchant = fresh;
    }

    Rule find(String merchant) {
        return byMerchant.get(merchant);
    }

    /** Stands for a line of the rule service's answer. */
    private static String download(int line) {
        return "{\"merchant\": \"merchant-" + line + "\", \"condition\": \""
            + Service.text(line, 480) + "\"}";
    }
}
