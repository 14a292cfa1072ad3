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
        switch (scenario) {
            case "guava-cache": return Leaks.guavaCache();
            case "tomcat-sessions": return Web.sessions();
            case "webapp-redeploy": return Web.redeploy();
            case "jdbc-statements": return Leaks.jdbcStatements();
            case "log4j-backlog": return Leaks.log4jBacklog();
            case "log4j-context": return Leaks.log4jContext();
            case "key-without-equals": return Leaks.keyWithoutEquals();
            case "delete-on-exit": return Leaks.deleteOnExit();
            case "two-leaks": return Leaks.twoLeaks();
            case "small-leak": return Leaks.smallLeak();
            case "healthy-web": return Web.healthy();
            case "healthy-netty": return Healthy.netty();
            case "healthy-jdbc": return Healthy.jdbc();
            case "direct-buffers": return OffHeap.directBuffers();
            case "netty-bytebuf": return OffHeap.nettyByteBuf();
            case "deflaters": return OffHeap.deflaters();
            case "thread-leak": return OffHeap.threadLeak();
            case "monitor-deadlock": return Hangs.monitorDeadlock();
            case "lock-deadlock": return Hangs.lockDeadlock();
            case "pool-exhausted": return Hangs.poolExhausted();

            case "page-layouts": return PageLayouts.start();
            case "exchange": return Exchange.start();
            case "sheet-exports": return SheetExports.start();
            case "push-gateway": return PushGateway.start();
            case "checkout-flow": return CheckoutFlow.start();
            case "device-fleet": return DeviceFleet.start();
            case "partner-api": return PartnerApi.start();
            case "request-traces": return RequestTraces.start();
            case "fraud-rules": return FraudRules.start();
            case "translations": return Translations.start();
            case "portal-logins": return PortalLogins.start();
            case "bulk-indexer": return BulkIndexer.start();
            case "flight-desk": return backoffice.FlightDesk.start();
            case "tenant-routes": return backoffice.TenantRoutes.start();
            case "claim-intake": return backoffice.ClaimIntake.start();
            case "gift-cards": return backoffice.GiftCards.start();
            case "statements": return backoffice.Statements.start();
            case "chat-relay": return backoffice.ChatRelay.start();
            case "vouchers": return backoffice.Vouchers.start();
            case "pricing": return backoffice.Pricing.start();
            case "ride-share": return backoffice.RideShare.start();
            case "sales-reports": return portal.SalesReports.start();
            case "passwords": return portal.Passwords.start();
            case "bidding": return portal.Bidding.start();
            case "night-shift": return portal.NightShift.start();
            case "event-store": return media.EventStore.start();
            case "map-tiles": return media.MapTiles.start();
            case "checksums": return media.Checksums.start();
            case "cold-archive": return media.ColdArchive.start();
            case "licenses": return media.Licenses.start();
            case "camera-hub": return media.CameraHub.start();
            case "row-mappers": return media.RowMappers.start();
            case "master-copies": return media.MasterCopies.start();
            default: throw new IllegalArgumentException("no such scenario: " + scenario);
        }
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
