package service;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.Proxy;
import java.net.URI;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;

/** Scenarios in an embedded Tomcat. */
@SuppressWarnings("deprecation") // Only some releases of Tomcat deprecate addServletMappingDecoded.
final class Web {
    static Tomcat start() throws LifecycleException {
        Logger.getLogger("").setLevel(Level.SEVERE);
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir("tomcat");
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getHost();
        tomcat.start();
        return tomcat;
    }

    static Context serve(Tomcat tomcat, HttpServlet servlet) {
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "main", servlet);
        context.addServletMappingDecoded("/*", "main");
        return context;
    }

    static byte[] get(Tomcat tomcat, String path) throws IOException {
        URI uri = URI.create("http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + path);
        try (var in = uri.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            return in.readAllBytes();
        }
    }

    static final class Basket {
        final byte[] state;

        Basket(byte[] state) {
            this.state = state;
        }
    }

    static Object sessions() throws Exception {
        Tomcat tomcat = start();
        Context context = serve(tomcat, new HttpServlet() {
            @Override
            protected void doGet(HttpServletRequest request, HttpServletResponse response) {
                request.getSession().setAttribute("basket", new Basket(new byte[32_000]));
            }
        });
        // BUG: each client without cookies gets a session, and none expires.
        context.setSessionTimeout(-1);
        for (int i = 0; i < 1_500; i++) {
            get(tomcat, "/");
        }
        return tomcat;
    }

    /** The fault is in webapp/ReportServlet.java. */
    static Object redeploy() throws Exception {
        Tomcat tomcat = start();
        Context context = null;
        for (int i = 0; i < 4; i++) {
            if (context != null) {
                tomcat.getHost().removeChild(context);
            }
            context = tomcat.addContext("/reports", System.getProperty("webapp"));
            Tomcat.addServlet(context, "reports", "webapp.ReportServlet");
            context.addServletMappingDecoded("/*", "reports");
            get(tomcat, "/reports/");
        }
        return tomcat;
    }

    static class PageServlet extends HttpServlet {
        final ObjectMapper json = new ObjectMapper();
        final Cache<String, String> pages = Caffeine.newBuilder().maximumSize(500).build();

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response)
                throws IOException {
            String page =
                pages.get(request.getPathInfo(), path -> Service.text(path.hashCode(), 48_000));
            json.writeValue(response.getOutputStream(), Map.of("head", page.substring(0, 200)));
        }
    }

    /** No fault: the cache is bounded, and full. */
    static Object healthy() throws Exception {
        Tomcat tomcat = start();
        serve(tomcat, new PageServlet());
        AtomicInteger next = new AtomicInteger();
        Service.load("client", 1_000, () -> get(tomcat, "/" + next.incrementAndGet()));
        return tomcat;
    }
}
