using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

/// <summary>The frames and the stack roots of each thread.</summary>
static class Stacks
{
    const int MaxFrames = 5000;

    [Command("stacks")]
    static object Run(ClrRuntime runtime, string[] args) => runtime.Threads.Where(thread => thread.IsAlive)
        .Select(thread => new
        {
            Tid = thread.OSThreadId,
            Frames = thread.EnumerateStackTrace().Take(MaxFrames)
                .Where(frame => frame.Kind == ClrStackFrameKind.ManagedMethod)
                .Select(frame => new
                {
                    Sp = Program.Hex(frame.StackPointer),
                    Type = frame.Method?.Type?.Name,
                    Method = frame.Method?.Name,
                    Line = args.Contains("lines") ? Lines.Of(frame) : null,
                }),
            Roots = args.Contains("roots")
                ? thread.EnumerateStackRoots().Where(root => root.Object.IsValid).Select(root => Program.Hex(root.Object))
                : null,
        });

    /// <summary>
    /// The live set of a running program. For a method that is stopped in its prolog or epilog,
    /// ClrMD goes by the caller's frame pointer, and takes stale words of that frame for roots.
    /// </summary>
    [Command("live-addresses-running")]
    static object LiveWhileRunning(ClrRuntime runtime, string[] args)
    {
        var misread = runtime.Threads.Where(thread => thread.IsAlive).SelectMany(BeyondTopFrame).ToHashSet();
        var roots = runtime.Heap.EnumerateRoots().Where(root => root is not ClrStackRoot onStack
            || !misread.Contains((onStack.StackFrame?.StackPointer, root.Address)));
        return Marker.Reach(runtime.Heap, roots.Select(root => root.Object)).Select(obj => Program.Hex(obj.Address));
    }

    static IEnumerable<(ulong? Frame, ulong Slot)> BeyondTopFrame(ClrThread thread)
    {
        if (thread.EnumerateStackTrace().Take(2).ToArray() is not [{ Kind: ClrStackFrameKind.ManagedMethod } top, var caller])
            return [];
        return thread.EnumerateStackRoots()
            .Where(root => root.StackFrame?.StackPointer == top.StackPointer && root.Address >= caller.StackPointer)
            .Select(root => ((ulong?)top.StackPointer, root.Address));
    }
}
