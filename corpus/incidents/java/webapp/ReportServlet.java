package webapp;

import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** The web application of webapp-redeploy, loaded anew by each deployment. */
public class ReportServlet extends HttpServlet {
    static final List<byte[]> TEMPLATES = new ArrayList<>();

    static class AlertHandler extends Handler {
        @Override
        public void publish(LogRecord record) { }

        @Override
        public void flush() { }

        @Override
        public void close() { }
    }

    @Override
    public void init() {
        for (int i = 0; i < 500; i++) {
            TEMPLATES.add(new byte[20_000]);
        }
        // BUG: destroy() does not remove it.
        Logger.getLogger("").addHandler(new AlertHandler());
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) { }
}
