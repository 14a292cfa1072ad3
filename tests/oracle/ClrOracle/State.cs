using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

static class State
{
    /// <summary>The heap cannot be walked while a blocking collection rearranges it.</summary>
    [Command("state")]
    static object Run(ClrRuntime runtime, string[] args) => new { runtime.Heap.CanWalkHeap };
}
