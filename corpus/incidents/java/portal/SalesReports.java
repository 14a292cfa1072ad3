package portal;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import service.Threads;

/** Healthy: 16 threads share 3 connections. All are in use, each for a few milliseconds. */
public final class SalesReports {
    public static Object start() throws Exception {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl("jdbc:h2:mem:sales");
        pool.setMaximumPoolSize(3);
        pool.setConnectionTimeout(600_000);
        total(pool, 1);
        Threads.start("report", 16, i -> {
            for (int day = 1; true; day++) {
                total(pool, day % 28 + 1);
                Thread.sleep(1);
            }
        });
        Thread.sleep(1500);
        return pool;
    }

    private static long total(HikariDataSource pool, int day) throws SQLException {
        try (Connection connection = pool.getConnection();
            Statement query = connection.createStatement();
            ResultSet row = query.executeQuery(
                "select sum(mod(x, " + day + ") * rand()) from system_range(1, 30000)")) {
            row.next();
            return row.getLong(1);
        }
    }
}
