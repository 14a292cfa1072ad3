package service;

import org.apache.commons.pool2.BasePooledObjectFactory;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.impl.DefaultPooledObject;
import org.apache.commons.pool2.impl.GenericObjectPool;

/**
 * Leak: an export that fails does not return its writer to a pool that has no limit.
 * Fix: call returnObject in a finally block of ExportService.export.
 */
final class SheetExports {
    static Object start() throws Exception {
        ExportService service = new ExportService();
        for (int i = 0; i < 8_000; i++) {
            service.export(i % 10 == 0 ? "n/a" : Integer.toString(i));
        }
        return service;
    }
}

final class SheetWriter {
    private final long[] cells = new long[4096];

    void write(String amount) {
        cells[0] = Long.parseLong(amount);
    }
}

final class SheetWriterFactory extends BasePooledObjectFactory<SheetWriter> {
    @Override
    public SheetWriter create() {
        return new SheetWriter();
    }

    @Override
    public PooledObject<SheetWriter> wrap(SheetWriter writer) {
        return new DefaultPooledObject<>(writer);
    }
}

final class ExportService {
    private final GenericObjectPool<SheetWriter> writers =
        new GenericObjectPool<>(new SheetWriterFactory());

    ExportService() {
        writers.setMaxTotal(-1);
    }

    boolean export(String amount) throws Exception {
        try {
            SheetWriter writer = writers.borrowObject();
            writer.write(amount);
            writers.returnObject(writer);
            return true;
        } catch (NumberFormatException e) {
            return false;
        }
    }
}
