import java.io.File;
import java.io.IOException;
import org.graalvm.visualvm.lib.jfluid.heap.Heap;
import org.graalvm.visualvm.lib.jfluid.heap.HeapFactory;
import org.graalvm.visualvm.lib.jfluid.heap.Instance;

/** {@code Retained HPROF CLASS STATIC}: has VisualVM find all retained sizes, and prints one. */
public final class Retained {
    private Retained() {
    }

    public static void main(String[] args) throws IOException {
        Heap heap = HeapFactory.createHeap(new File(args[0]));
        heap.getBiggestObjectsByRetainedSize(20);
        var held = (Instance) heap.getJavaClassByName(args[1]).getValueOfStaticField(args[2]);
        System.out.println(held.getRetainedSize());
    }
}
