package media;

import java.lang.invoke.MethodHandles;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * Native: each query generates a class in the application's class loader, so metaspace only grows.
 * Fix: cache the classes of AccessorFactory.generate by their columns.
 */
public final class RowMappers {
    public static Object start() throws ReflectiveOperationException {
        AccessorFactory factory = new AccessorFactory();
        for (int query = 0; query < 9_000; query++) {
            factory.generate(80);
        }
        return factory;
    }
}

final class AccessorFactory {
    private int made;

    Class<?> generate(int columns) throws IllegalAccessException {
        ClassWriter writer = new ClassWriter(0);
        writer.visit(Opcodes.V17, Opcodes.ACC_FINAL, "media/AssetRow$$Accessor$" + made++, null,
            "java/lang/Object", null);
        for (int column = 0; column < columns; column++) {
            MethodVisitor getter = writer.visitMethod(Opcodes.ACC_STATIC, "column" + column,
                "([Ljava/lang/Object;)Ljava/lang/Object;", null, null);
            getter.visitVarInsn(Opcodes.ALOAD, 0);
            getter.visitIntInsn(Opcodes.SIPUSH, column);
            getter.visitInsn(Opcodes.AALOAD);
            getter.visitInsn(Opcodes.ARETURN);
            getter.visitMaxs(2, 1);
        }
        return MethodHandles.lookup().defineClass(writer.toByteArray());
    }
}
