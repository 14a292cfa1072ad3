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
            Thread = Program.Hex(thread.Address),
            Frames = thread.EnumerateStackTrace().Take(MaxFrames).Select(frame => new
            {
                Ip = Program.Hex(frame.InstructionPointer),
                Sp = Program.Hex(frame.StackPointer),
                Transition = frame.Kind == ClrStackFrameKind.ManagedMethod ? null : frame.FrameName ?? "",
                Type = frame.Method?.Type?.Name,
                Method = frame.Method?.Name,
            }),
            Roots = args.Contains("roots") ? Roots(thread) : null,
        });

    static object Roots(ClrThread thread) => thread.EnumerateStackRoots().Select(root => new
    {
        Object = Program.Hex(root.Object),
        Slot = Program.Hex(root.Address),
        Sp = Program.Hex(root.StackFrame?.StackPointer ?? 0),
        root.IsInterior,
    });
}
