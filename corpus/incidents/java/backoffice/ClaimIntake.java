package backoffice;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.encoder.PatternLayoutEncoder;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.OutputStreamAppender;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import org.slf4j.LoggerFactory;
import service.Threads;

/**
 * Hang: the log collector has stopped reading. One thread is stuck in a socket write while it holds
 * the appender's lock, and all others wait to log. Fix: use an AsyncAppender that may drop events.
 */
public final class ClaimIntake {
    public static Object start() throws Exception {
        ServerSocket collector = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket connection = new Socket(collector.getInetAddress(), collector.getLocalPort());
        connection.setSendBufferSize(16 << 10);
        ClaimHandler handler = new ClaimHandler(logTo(connection.getOutputStream()));
        Threads.start("claims", 24, i -> {
            for (int claim = i; true; claim += 24) {
                handler.accept(claim);
            }
        });
        int before;
        do {
            before = handler.last;
            Thread.sleep(1000);
        } while (handler.last != before);
        return List.of(collector, connection, handler);
    }

    private static Logger logTo(OutputStream stream) {
        Logger log = (Logger) LoggerFactory.getLogger("claims");
        PatternLayoutEncoder encoder = new PatternLayoutEncoder();
        encoder.setContext(log.getLoggerContext());
        encoder.setPattern("%date %level [%thread] %-400message%n");
        encoder.start();
        OutputStreamAppender<ILoggingEvent> appender = new OutputStreamAppender<>();
        appender.setContext(log.getLoggerContext());
        appender.setEncoder(encoder);
        appender.setOutputStream(stream);
        appender.start();
        log.setLevel(Level.INFO);
        log.setAdditive(false);
        log.addAppender(appender);
        return log;
    }
}

final class ClaimHandler {
    private final Logger log;
    volatile int last;

    ClaimHandler(Logger log) {
        this.log = log;
    }

    void accept(int claim) {
        log.info("accepted claim {}", claim);
        last = claim;
    }
}
