using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

static class RootPath
{
    /// <summary>The number of objects on the first path that GCRoot finds; 0 if there is none.</summary>
    [Command("gcroot")]
    static object Run(ClrRuntime runtime, string[] args)
    {
        var search = new GCRoot(runtime.Heap, [Program.ParseAddress(args[0])]);
        int length = 0;
        for (var link = search.EnumerateRootPaths().FirstOrDefault().Path; link != null; link = link.Next)
            length++;
        return new { Length = length };
    }
}
