using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Corpus;

sealed class Elder
{
    public object Child;
}

sealed class Middle;
sealed class Young;
sealed class Litter;
sealed class WeakItem;
sealed class OrphanValue;

/// <summary>An object in each space, and garbage that only looks held.</summary>
static class Spaces
{
    const int LitterCount = 250, Nursery = 8 << 20;

    static Elder Old;
    static Middle Middle;
    static long[] Pinned;
    static readonly ConditionalWeakTable<object, object> Attached = [];

    [Scenario("spaces")]
    public static object Run()
    {
        Old = new Elder();
        Pinned = GC.AllocateArray<long>(1000, pinned: true);
        while (GC.GetGeneration(Old) < 2)
            GC.Collect();
        Middle = new Middle();
        GC.Collect(0);
        // No more collections from here on: a server's own nursery can be too small for the rest.
        if (!GC.TryStartNoGCRegion(Nursery))
            throw new InvalidOperationException("no room for a nursery");
        Old.Child = new Young();

        return new
        {
            Aged = new[] { Old, Middle, Old.Child }
                .Select(o => new { Type = o.GetType().FullName, Address = new Address(o), Age = GC.GetGeneration(o) })
                .ToList(),
            Pinned = new Address(Pinned),
            Frozen = new Address("a literal, which the runtime freezes"),
            LitterCount,
            Litter = new Address(Planted.Many<Litter>(LitterCount)),
            Weak = new Address(GCHandle.Alloc(new WeakItem(), GCHandleType.Weak).Target),
            Orphan = PlantOrphan(),
        };
    }

    /// <summary>The value of a dependent handle whose key is garbage.</summary>
    static Address PlantOrphan()
    {
        var value = new OrphanValue();
        Attached.Add(new object(), value);
        return new Address(value);
    }
}
