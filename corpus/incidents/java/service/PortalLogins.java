package service;

import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** Healthy: sessions last 20 minutes, and a scheduled task removes those that have expired. */
final class PortalLogins {
    static Object start() {
        LoginRegistry registry = new LoginRegistry();
        // Replays the last hour, with two logins a second.
        Instant began = Instant.now().minus(Duration.ofHours(1));
        for (int i = 0; i < 7_200; i++) {
            Instant now = began.plusMillis(500L * i);
            registry.logIn(Service.text(i, 10_000), now);
            if (i % 20 == 0) {
                registry.sweep(now);
            }
        }
        return registry;
    }
}

final class PortalSession {
    final String claims;
    final Instant expires;

    PortalSession(String claims, Instant expires) {
        this.claims = claims;
        this.expires = expires;
    }
}

final class LoginRegistry {
    private static final Duration LIFETIME = Duration.ofMinutes(20);

    private final Map<UUID, PortalSession> sessions = new ConcurrentHashMap<>();
    private final ScheduledExecutorService sweeper = Executors.newSingleThreadScheduledExecutor();

    LoginRegistry() {
        sweeper.scheduleAtFixedRate(() -> sweep(Instant.now()), 10, 10, TimeUnit.SECONDS);
    }

    UUID logIn(String claims, Instant now) {
        UUID token = UUID.randomUUID();
        sessions.put(token, new PortalSession(claims, now.plus(LIFETIME)));
        return token;
    }

    void sweep(Instant now) {
        sessions.values().removeIf(session -> session.expires.isBefore(now));
    }
}
