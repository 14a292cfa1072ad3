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

    static IEnumerable<ClrObject> Roots(ClrHeap heap) => heap.EnumerateRoots().Select(root => root.Object);

    static object Count(ClrHeap heap, IEnumerable<ClrObject> starts)
    {
        var histogram = new Histogram();
        foreach (var obj in Reach(heap, starts))
            histogram.Add(obj);
        return histogram.Answer();
    }

    /// <summary>Follows bare addresses, so that a type is looked up once for each object.</summary>
    static IEnumerable<ClrObject> Reach(ClrHeap heap, IEnumerable<ClrObject> starts)
    {
        var seen = new AddressSet();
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
