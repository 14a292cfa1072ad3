using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Corpus.Stacks;

/// <summary>Dies in the way that the first line of input names.</summary>
static class Crashes
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    sealed class OrderException(string message, Exception inner) : Exception(message, inner);

    [Scenario("crash")]
    static object Run()
    {
        Program.OnCommand = how => how switch
        {
            "unhandled" => Checkout(),
            "aggregate" => Gather(),
            "null" => Length(null),
            "memory" => Hoard(),
            "registers" => HoardInRegisters(),
            "task" => HoardInTask(),
            "finalizer" => DieInFinalizer(),
            "cause" => GiveUpWithCause(),
            "overflow" => OnSmallStack(() => Descend(0)),
            "access" => Poke(1L << 40),
            "failfast" => GiveUp(),
            "native" => Measure(8),
            "abort" => AbortInHandler(),
            _ => throw new ArgumentException(how),
        };
        return new { Secret = Secret("card") };
    }

    static string Secret(string what) => $"{what} {4111_1111 + what.Length}";

    [MethodImpl(Apart)]
    static object Charge() => throw new TimeoutException(Secret("card"));

    [MethodImpl(Apart)]
    static object Checkout()
    {
        try
        {
            return Charge();
        }
        catch (TimeoutException cause)
        {
            throw new OrderException(Secret("order"), cause);
        }
    }

    [MethodImpl(Apart)]
    static object Gather()
    {
        Task.WaitAll(Task.Run(Charge), Task.Run(() => Length(null)));
        return 0;
    }

    [MethodImpl(Apart)]
    static int Length(string text) => text.Length + Secret(text).Length;

    [MethodImpl(Apart)]
    static object Hoard()
    {
        for (var hoard = new List<byte[]>(); ;)
            hoard.Add(new byte[1 << 20]);
    }

    /// <summary>Optimised, so that only a callee-saved register has the list.</summary>
    [MethodImpl(Apart | MethodImplOptions.AggressiveOptimization)]
    static object HoardInRegisters()
    {
        for (var hoard = new List<byte[]>(); ;)
            hoard.Add(new byte[1 << 20]);
    }

    static object HoardInTask()
    {
        // A thread of the pool would go on, and could start a collection.
        Task.Factory.StartNew(Hoard, TaskCreationOptions.LongRunning).Wait();
        return 0;
    }

    sealed class Faulty
    {
        ~Faulty() => Charge();
    }

    [MethodImpl(Apart)]
    static void Abandon() => _ = new Faulty();

    static object DieInFinalizer()
    {
        Abandon();
        GC.Collect();
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    [MethodImpl(Apart)]
    static object GiveUpWithCause()
    {
        try
        {
            return Charge();
        }
        catch (TimeoutException cause)
        {
            Environment.FailFast(Secret("order"), cause);
            return 0;
        }
    }

    /// <summary>createdump takes long over a deep stack.</summary>
    static object OnSmallStack(ThreadStart work)
    {
        var thread = new Thread(work, 256 * 1024);
        thread.Start();
        thread.Join();
        return 0;
    }

    [MethodImpl(Apart)]
    static unsafe long Poke(long address) => ++*(long*)address;

    [MethodImpl(Apart)]
    static long Descend(long depth) => Turn(depth + 1) + 1;

    [MethodImpl(Apart)]
    static long Turn(long depth) => Descend(depth + 1) + 1;

    [MethodImpl(Apart)]
    static object GiveUp()
    {
        Environment.FailFast(Secret("card"));
        return 0;
    }

    [MethodImpl(Apart)]
    static long Measure(nint text) => strlen(text) + 1;

    [MethodImpl(Apart)]
    static object AbortInHandler()
    {
        try
        {
            return Charge();
        }
        catch (TimeoutException)
        {
            return abort();
        }
    }

    [DllImport("libc")]
    static extern long strlen(nint text);

    [DllImport("libc")]
    static extern int abort();
}
