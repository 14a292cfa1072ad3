package libraries;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.AbstractHandler;

/**
 * A Tomcat and a Jetty on the loopback interface. Each has a request that blocks its thread, an
 * asynchronous one, and one that was answered 3 s later on a connection that stays open.
 */
@SuppressWarnings("deprecation") // Only some releases of Tomcat deprecate addServletMappingDecoded.
final class Requests implements Case {
    private static final Semaphore ARRIVED = new Semaphore(0);

    private final List<Socket> clients = new ArrayList<>();

    public int requests() {
        return 1;
    }

    public void handle(int unused) throws Exception {
        int tomcat = startTomcat();
        int jetty = startJetty();
        for (String path : List.of("/blocked", "/async")) {
            send(tomcat, "/tomcat" + path);
            send(jetty, "/jetty" + path);
        }
        Thread.sleep(3000);
        send(tomcat, "/done").getInputStream().read();
        send(jetty, "/done").getInputStream().read();
        Thread.sleep(200);
    }

    private Socket send(int port, String path) throws IOException {
        Socket client = new Socket(Proxy.NO_PROXY);
        client.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
        client.getOutputStream().write(
            ("GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n").getBytes(StandardCharsets.UTF_8));
        clients.add(client);
        ARRIVED.acquireUninterruptibly();
        return client;
    }

    private static void serve(String path, Runnable suspend) {
        if (path.endsWith("/async")) {
            suspend.run();
        }
        ARRIVED.release();
        try {
            new CountDownLatch(path.endsWith("/blocked") ? 1 : 0).await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static int startTomcat() throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir("tomcat");
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "main", new jakarta.servlet.http.HttpServlet() {
            @Override
            protected void doGet(jakarta.servlet.http.HttpServletRequest request,
                    jakarta.servlet.http.HttpServletResponse response) {
                serve(request.getPathInfo(), () -> request.startAsync().setTimeout(0));
            }
        }).setAsyncSupported(true);
        context.addServletMappingDecoded("/*", "main");
        tomcat.start();
        return tomcat.getConnector().getLocalPort();
    }

    private static int startJetty() throws Exception {
        Server server = new Server(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        server.setHandler(new AbstractHandler() {
            @Override
            public void handle(String path, Request base,
                    javax.servlet.http.HttpServletRequest request,
                    javax.servlet.http.HttpServletResponse response) {
                base.setHandled(true);
                serve(path, () -> request.startAsync().setTimeout(0));
            }
        });
        server.start();
        return ((ServerConnector) server.getConnectors()[0]).getLocalPort();
    }
}
