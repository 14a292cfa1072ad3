using System.Runtime.InteropServices;
using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

/// <summary>Counts and bytes by type.</summary>
sealed class Histogram
{
    readonly Dictionary<ulong, (ClrType Type, long Count, ulong Bytes)> rows = [];

    [Command("histogram")]
    static object Run(ClrRuntime runtime, string[] args)
    {
        var histogram = new Histogram();
        foreach (var obj in runtime.Heap.EnumerateObjects())
            histogram.Add(obj);
        return histogram.Answer();
    }

    public void Add(ClrObject obj)
    {
        ref var row = ref CollectionsMarshal.GetValueRefOrAddDefault(rows, obj.Type.MethodTable, out bool known);
        if (!known)
            row.Type = obj.Type;
        row.Count++;
        row.Bytes += Program.Bytes(obj);
    }

    public object Answer() => rows.Values.Where(row => !row.Type.IsFree).OrderByDescending(row => row.Bytes)
        .Select(row => new { row.Type.Name, MethodTable = Program.Hex(row.Type.MethodTable), row.Count, row.Bytes });
}
