package backoffice;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.apache.commons.dbcp2.BasicDataSource;
import service.Threads;

/**
 * Hang: an early return skips close(), and all connections of a DBCP pool are lost that way.
 * Fix: use try-with-resources in VoucherDao.discount.
 */
public final class Vouchers {
    public static Object start() throws Exception {
        BasicDataSource source = new BasicDataSource();
        source.setUrl("jdbc:h2:mem:vouchers");
        source.setMaxTotal(10);
        VoucherDao dao = new VoucherDao(source);
        for (int code = 0; code < 110; code++) {
            dao.discount(code);
        }
        Threads.awaitBlocked(Threads.start("exec", 30, dao::discount));
        return dao;
    }
}

final class VoucherDao {
    private final DataSource source;

    VoucherDao(DataSource source) {
        this.source = source;
    }

    int discount(int code) throws SQLException {
        Connection connection = source.getConnection();
        ResultSet row = connection.createStatement()
            .executeQuery("select x from system_range(0, 99) where x = " + code);
        if (!row.next()) {
            return 0;
        }
        int percent = row.getInt(1);
        connection.close();
        return percent;
    }
}
