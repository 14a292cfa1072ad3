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
                }),
            Roots = args.Contains("roots")
                ? thread.EnumerateStackRoots().Where(root => root.Object.IsValid).Select(root => Program.Hex(root.Object))
                : null,
        });
}
