using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

/// <summary><c>group-by TYPE FIELD</c>: how many instances have each text in a field, by LINQ.</summary>
static class GroupBy
{
    [Command("group-by")]
    static object Run(ClrRuntime runtime, string[] args)
    {
        var type = runtime.Heap.GetTypeByName(args[0]);
        var field = type.GetFieldByName(args[1]);
        return runtime.Heap.EnumerateObjects()
            .Where(obj => obj.Type == type)
            .CountBy(obj => field.ReadString(obj, interior: false))
            .ToDictionary();
    }
}
