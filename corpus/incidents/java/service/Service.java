package service;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import java.io.OutputStream;
import java.util.Random;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;

/** Runs one incident, prints a line of JSON, and waits for the end of standard input. */
public final class Service {
    /** The application, as a framework's context would hold it. */
    static Object application;

    public static void main(String[] args) {
        int status = 0;
        try {
            ((Logger) LoggerFactory.getLogger(Logger.ROOT_LOGGER_NAME)).setLevel(Level.WARN);
            application = start(args[0]);
            System.out.println("{\"rounds\": 1}");
            System.in.transferTo(OutputStream.nullOutputStream());
        } catch (Throwable e) {
            e.printStackTrace();
            status = 1;
        }
        // The servers' threads would keep the process alive, and no shutdown hook should run.
        Runtime.getRuntime().halt(status);
    }

    private static Object start(String scenario) throws Exception {
        return switch (scenario) {
            case "guava-cache" -> Leaks.guavaCache();
            case "tomcat-sessions" -> Web.sessions();
            case "webapp-redeploy" -> Web.redeploy();
            case "jdbc-statements" -> Leaks.jdbcStatements();
            case "log4j-backlog" -> Leaks.log4jBacklog();
            case "log4j-context" -> Leaks.log4jContext();
            case "key-without-equals" -> Leaks.keyWithoutEquals();
            case "delete-on-exit" -> Leaks.deleteOnExit();
            case "two-leaks" -> Leaks.twoLeaks();
            case "small-leak" -> Leaks.smallLeak();
            case "healthy-web" -> Web.healthy();
            case "healthy-netty" -> Healthy.netty();
            case "healthy-jdbc" -> Healthy.jdbc();
            case "direct-buffers" -> OffHeap.directBuffers();
            case "netty-bytebuf" -> OffHeap.nettyByteBuf();
            case "deflaters" -> OffHeap.deflaters();
            case "thread-leak" -> OffHeap.threadLeak();
            case "monitor-deadlock" -> Hangs.monitorDeadlock();
            case "lock-deadlock" -> Hangs.lockDeadlock();
            case "pool-exhausted" -> Hangs.poolExhausted();

            case "page-layouts" -> PageLayouts.start();
            case "exchange" -> Exchange.start();
            case "sheet-exports" -> SheetExports.start();
            case "push-gateway" -> PushGateway.start();
            case "checkout-flow" -> CheckoutFlow.start();
            case "device-fleet" -> DeviceFleet.start();
            case "partner-api" -> PartnerApi.start();
            case "request-traces" -> RequestTraces.start();
            case "fraud-rules" -> FraudRules.start();
            case "translations" -> Translations.start();
            case "portal-logins" -> PortalLogins.start();
            case "bulk-indexer" -> BulkIndexer.start();
            case "flight-desk" -> backoffice.FlightDesk.start();
            case "tenant-routes" -> backoffice.TenantRoutes.start();
            case "claim-intake" -> backoffice.ClaimIntake.start();
            case "gift-cards" -> backoffice.GiftCards.start();
            case "statements" -> backoffice.Statements.start();
            case "chat-relay" -> backoffice.ChatRelay.start();
            case "vouchers" -> backoffice.Vouchers.start();
            case "pricing" -> backoffice.Pricing.start();
            case "ride-share" -> backoffice.RideShare.start();
            case "sales-reports" -> portal.SalesReports.start();
            case "passwords" -> portal.Passwords.start();
            case "bidding" -> portal.Bidding.start();
            case "night-shift" -> portal.NightShift.start();
            case "event-store" -> media.EventStore.start();
            case "map-tiles" -> media.MapTiles.start();
            case "checksums" -> media.Checksums.start();
            case "cold-archive" -> media.ColdArchive.start();
            case "licenses" -> media.Licenses.start();
            case "camera-hub" -> media.CameraHub.start();
            case "row-mappers" -> media.RowMappers.start();
            case "master-copies" -> media.MasterCopies.start();
            default -> throw new IllegalArgumentException("no such scenario: " + scenario);
        };
    }

    /** A distinct text of about this length. */
    static String text(int seed, int length) {
        String word = Integer.toHexString(seed | 1 << 30);
        return word.repeat(length / word.length());
    }

    /** Bytes that do not compress. */
    public static byte[] noise(int length) {
        byte[] bytes = new byte[length];
        new Random(1).nextBytes(bytes);
        return bytes;
    }

    /** Repeats a request some times now, and then in the background until the program ends. */
    static void load(String name, int warmUp, Callable<?> request) throws Exception {
        for (int i = 0; i < warmUp; i++) {
            request.call();
        }
        new Thread(() -> {
            try {
                while (true) {
                    request.call();
                    Thread.sleep(5);
                }
            } catch (Exception e) {
                e.printStackTrace();
            }
        }, name).start();
    }
}
