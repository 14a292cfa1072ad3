using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

/// <summary>What roots or one object reach.</summary>
static class Marker
{
    [Command("live")]
    static object Live(ClrRuntime runtime, string[] args) => Count(runtime.Heap, Roots(runtime.Heap));

    [Command("live-addresses")]
    static object LiveAddresses(ClrRuntime runtime, string[] args) =>
        Reach(runtime.Heap, Roots(runtime.Heap)).Select(obj => obj.Address).Order().Select(Program.Hex);

    /// <summary>The nearest that ClrMD comes to a retained size, as SOS's objsize does.</summary>
    [Command("reachable")]
    static object Reachable(ClrRuntime runtime, string[] args) =>
        Count(runtime.Heap, [runtime.Heap.GetObject(Program.ParseAddress(args[0]))]);

    /// <summary>The objects that wait for their finalizer, and the bytes that only they hold.</summary>
    [Command("pending")]
    static object Pending(ClrRuntime runtime, string[] args)
    {
        var roots = runtime.Heap.EnumerateRoots()
            .ToLookup(root => root.RootKind == ClrRootKind.FinalizerQueue, root => root.Object);
        var held = Reach(runtime.Heap, roots[true]).Except(Reach(runtime.Heap, roots[false]));
        return new { Pending = roots[true].Count(), Retained = Size(held) };
    }

    /// <summary>By the definition: the bytes that lasting roots no longer reach without each object.</summary>
    [Command("retained")]
    static object Retained(ClrRuntime runtime, string[] args)
    {
        var roots = LastingRoots(runtime.Heap);
        long all = Size(Reach(runtime.Heap, roots));
        return args.ToDictionary(address => address,
            address => all - Size(Reach(runtime.Heap, roots, [Program.ParseAddress(address)])));
    }

    /// <summary>The same without all the objects of each type, for the objects that those roots reach.</summary>
    [Command("retained-by-type")]
    static object RetainedByType(ClrRuntime runtime, string[] args)
    {
        var roots = LastingRoots(runtime.Heap);
        var live = Reach(runtime.Heap, roots).ToList();
        long all = Size(live);
        return args.ToDictionary(name => name, name => all - Size(Reach(runtime.Heap, roots,
            live.Where(obj => obj.Type.Name == name).Select(obj => obj.Address))));
    }

    static List<ClrObject> LastingRoots(ClrHeap heap) => heap.EnumerateRoots()
        .Where(root => root.RootKind is not (ClrRootKind.Stack or ClrRootKind.FinalizerQueue))
        .Select(root => root.Object).ToList();

    static long Size(IEnumerable<ClrObject> objects) => objects.Sum(obj => (long)Program.Bytes(obj));

    static IEnumerable<ClrObject> Roots(ClrHeap heap) => heap.EnumerateRoots().Select(root => root.Object);

    static object Count(ClrHeap heap, IEnumerable<ClrObject> starts)
    {
        var histogram = new Histogram();
        foreach (var obj in Reach(heap, starts))
            histogram.Add(obj);
        return histogram.Answer();
    }

    /// <summary>Follows bare addresses, so that a type is looked up once for each object.</summary>
    public static IEnumerable<ClrObject> Reach(ClrHeap heap, IEnumerable<ClrObject> starts,
        IEnumerable<ulong> without = null)
    {
        var seen = new AddressSet();
        foreach (ulong address in without ?? [])
            seen.Add(address);
        var pending = new Stack<ulong>(starts.Where(obj => obj.IsValid).Select(obj => obj.Address).Where(seen.Add));
        while (pending.TryPop(out ulong address))
        {
            var obj = heap.GetObject(address);
            if (!obj.IsValid)
                continue;
            yield return obj;
            foreach (ulong next in obj.EnumerateReferenceAddresses(carefully: false, considerDependantHandles: true))
            {
                if (seen.Add(next))
                    pending.Push(next);
            }
        }
    }
}
