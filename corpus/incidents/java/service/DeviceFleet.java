package service;

import java.util.UUID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Leak: each connection has a logger with a name of its own, and logback keeps every logger.
 * Fix: use one logger in DeviceConnection, and put the connection's id in the MDC.
 */
final class DeviceFleet {
    static Object start() {
        for (int i = 0; i < 70_000; i++) {
            new DeviceConnection("site-" + i % 400, new UUID(i, i)).close();
        }
        return null;
    }
}

final class DeviceConnection {
    private final Logger log;

    DeviceConnection(String site, UUID id) {
        log = LoggerFactory.getLogger(DeviceConnection.class.getName() + "." + site + "." + id);
        log.debug("connected");
    }

    void close() {
        log.debug("closed");
    }
}
