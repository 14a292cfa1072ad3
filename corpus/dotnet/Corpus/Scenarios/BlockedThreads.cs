using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Corpus.Stacks;

sealed class Held
{
    public long Number;
}

sealed class CarryingException(object cargo) : Exception("in flight")
{
    public readonly object Cargo = cargo;
}

/// <summary>Threads that wait for good, each under another kind of frame and holding one object.</summary>
static unsafe class Blocked
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const MethodImplOptions Optimized = Apart | MethodImplOptions.AggressiveOptimization;

    static readonly Dictionary<string, Address> Live = [], Dead = [];
    static readonly object Taken = new();
    static readonly SemaphoreSlim Arrived = new(0);

    record struct Pair(long Before, Held Item, long After, string Text);

    [Scenario("blocked-threads")]
    static object InCalls() => Start(
        Sleep, OwnLock, WantLock, Pulse, Event, Result, Interior, Pinned, InStruct, StackArguments, Stackalloc,
        HotLoop, () => Generic<string>.Wait(1.5), Dynamic, Reflected, Callback, () => Recurse(300), Constructor,
        Finally, DeadLocal);

    [Scenario("blocked-handlers")]
    static object InHandlers() => Start(Catch, Unwinding, Filter, Nested, NullReference, LibraryHandler);

    static object Start(params Action[] waits)
    {
        foreach (var wait in waits)
        {
            var thread = new Thread(wait.Invoke) { IsBackground = true, Name = "waiter" };
            thread.Start();
            Arrived.Wait();
            Settle(thread);
        }
        return new { Live, Dead };
    }

    public static void Settle(Thread thread)
    {
        while (!thread.ThreadState.HasFlag(ThreadState.WaitSleepJoin))
            Thread.Sleep(1);
    }

    [MethodImpl(Apart)]
    static Held Plant(string name, Dictionary<string, Address>? list = null)
    {
        var held = new Held();
        (list ?? Live).Add(name, new Address(held));
        return held;
    }

    [MethodImpl(Apart)]
    static bool Park()
    {
        Arrived.Release();
        Thread.Sleep(Timeout.Infinite);
        return true;
    }

    [MethodImpl(Apart)]
    static void Use<T>(T value)
    {
    }

    static void Sleep()
    {
        var held = Plant(nameof(Sleep));
        Park();
        Use(held);
    }

    static void OwnLock()
    {
        lock (Taken)
            Park();
    }

    static void WantLock()
    {
        var held = Plant(nameof(WantLock));
        Arrived.Release();
        lock (Taken)
            Use(held);
    }

    static void Pulse()
    {
        var held = Plant(nameof(Pulse));
        Arrived.Release();
        lock (held)
            Monitor.Wait(held);
    }

    static void Event()
    {
        var held = Plant(nameof(Event));
        Arrived.Release();
        WaitHandle.WaitAny([new ManualResetEvent(false), new AutoResetEvent(false)]);
        Use(held);
    }

    static void Result()
    {
        var source = new TaskCompletionSource<int>(Plant(nameof(Result)));
        Arrived.Release();
        Use(source.Task.Result);
    }

    [MethodImpl(Optimized)]
    static void Interior()
    {
        ref long number = ref Plant(nameof(Interior)).Number;
        Park();
        number++;
    }

    static void Pinned()
    {
        fixed (long* number = &Plant(nameof(Pinned)).Number)
        {
            Park();
            ++*number;
        }
    }

    static void InStruct()
    {
        var pair = new Pair(1, Plant(nameof(InStruct)), 2, "text");
        Park();
        Use(pair);
    }

    static void StackArguments() => Seventh(1, 2, 3, 4, 5, 6, Plant(nameof(StackArguments)));

    [MethodImpl(Optimized)]
    static void Seventh(long a, long b, long c, long d, long e, long f, Held held)
    {
        Park();
        held.Number = a + b + c + d + e + f;
    }

    static void Stackalloc()
    {
        var held = Plant(nameof(Stackalloc));
        Span<long> room = stackalloc long[1000 + (int)held.Number];
        Park();
        held.Number = room[0];
    }

    /// <summary>Runs long enough to be replaced on the stack by optimized code.</summary>
    static void HotLoop()
    {
        var held = Plant(nameof(HotLoop));
        for (int i = 0; i <= 200_000; i++)
        {
            if (i == 200_000)
                Park();
            held.Number += i;
        }
    }

    static class Generic<T>
    {
        [MethodImpl(Apart)]
        public static void Wait<TArgument>(TArgument argument)
        {
            var held = Plant("Generic");
            Park();
            Use((held, argument, default(T)));
        }
    }

    static void Dynamic()
    {
        var method = new DynamicMethod("Emitted", typeof(object), [typeof(Func<bool>), typeof(object)]);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Callvirt, typeof(Func<bool>).GetMethod("Invoke"));
        code.Emit(OpCodes.Pop);
        code.Emit(OpCodes.Ldarg_1);
        code.Emit(OpCodes.Ret);
        Use(method.CreateDelegate<Func<Func<bool>, object, object>>()(Park, Plant(nameof(Dynamic))));
        Use(method);
    }

    static void Reflected() => ((Delegate)Seventh).DynamicInvoke(1, 2, 3, 4, 5, 6, Plant(nameof(Reflected)));

    [DllImport("libc")]
    static extern void qsort(void* items, nuint count, nuint size, delegate* unmanaged<void*, void*, int> compare);

    [UnmanagedCallersOnly]
    static int Compare(void* left, void* right) => Park() ? 1 : 0;

    static void Callback()
    {
        var held = Plant(nameof(Callback));
        long items = 0;
        qsort(&items, 2, sizeof(int), &Compare);
        Use(held);
    }

    [MethodImpl(Apart)]
    static int Recurse(int depth)
    {
        var held = depth == 150 ? Plant(nameof(Recurse)) : new Held();
        int below = depth > 0 ? Recurse(depth - 1) : Park() ? 1 : 0;
        return below + (int)held.Number;
    }

    static class Slow
    {
        public static readonly bool Ready;

        static Slow() => Ready = Park();
    }

    static void Constructor()
    {
        var held = Plant(nameof(Constructor));
        Use(Slow.Ready);
        Use(held);
    }

    /// <summary>Its local is dead once the handlers run, though its frame is still on the stack.</summary>
    [MethodImpl(Apart)]
    static void Throw(string name, Dictionary<string, Address> local)
    {
        var held = Plant(name + ".Thrower", local);
        Raise(name);
        Use(held);
    }

    [MethodImpl(Apart)]
    static void Raise(string name)
    {
        if (name != null)
            throw new CarryingException(Plant(name + ".Cargo"));
    }

    static void Catch()
    {
        var held = Plant(nameof(Catch));
        try
        {
            Throw(nameof(Catch), Dead);
        }
        catch (CarryingException)
        {
            Park();
        }
        Use(held);
    }

    static void Finally()
    {
        var held = Plant(nameof(Finally));
        try
        {
            Use(0);
        }
        finally
        {
            Park();
        }
        Use(held);
    }

    static void Unwinding()
    {
        var held = Plant(nameof(Unwinding));
        try
        {
            CleanUp();
        }
        catch (CarryingException)
        {
            Use(held);
        }
    }

    [MethodImpl(Apart)]
    static void CleanUp()
    {
        try
        {
            Throw(nameof(Unwinding), Dead);
        }
        finally
        {
            Park();
        }
    }

    static void Filter()
    {
        var held = Plant(nameof(Filter));
        try
        {
            Throw(nameof(Filter), Live);
        }
        catch (CarryingException) when (Park())
        {
            Use(held);
        }
    }

    static void Nested()
    {
        var held = Plant(nameof(Nested));
        try
        {
            Throw("Outer", Dead);
        }
        catch (CarryingException)
        {
            try
            {
                Throw("Inner", Dead);
            }
            catch (CarryingException)
            {
                Park();
            }
        }
        Use(held);
    }

    sealed class Stubborn : MemoryStream
    {
        public override void Write(ReadOnlySpan<byte> buffer) => Throw(nameof(LibraryHandler), Dead);

        protected override void Dispose(bool disposing) => Park();
    }

    /// <summary>Waits under a finally clause of precompiled code, which closes the stream.</summary>
    static void LibraryHandler()
    {
        try
        {
            var writer = new StreamWriter(new Stubborn());
            writer.Write("text");
            writer.Dispose();
        }
        catch (CarryingException)
        {
        }
    }

    [MethodImpl(Apart)]
    static long Read(Held held) => held.Number;

    static void NullReference()
    {
        var held = Plant(nameof(NullReference));
        try
        {
            Use(Read(null));
        }
        catch (NullReferenceException)
        {
            Park();
        }
        Use(held);
    }

    [MethodImpl(Apart)]
    static long Abandon() => Address.Now(Plant(nameof(DeadLocal), Dead));

    /// <summary>Keeps an object's address in its frame as a mere number, as a stale slot does.</summary>
    static void DeadLocal()
    {
        long address = Abandon();
        Use((nint)(&address));
        Park();
        Use(address);
    }

    sealed class Sleeper
    {
        ~Sleeper() => Park();
    }

    sealed class Locker
    {
        ~Locker()
        {
            Arrived.Release();
            lock (Taken)
                Use(this);
        }
    }

    sealed class Spinner
    {
        ~Spinner()
        {
            Arrived.Release();
            for (; ; )
                Use(this);
        }
    }

    [Scenario("stuck-finalizer")]
    static object StuckFinalizer(string[] args)
    {
        Start(OwnLock);
        Thread finalizer = null;
        Collect(() => new Witness(thread => finalizer = thread));
        GC.WaitForPendingFinalizers();
        Collect(() => args[0] switch { "sleep" => new Sleeper(), "lock" => new Locker(), _ => new Spinner() });
        Arrived.Wait();
        if (args[0] == "spin")
            Collect(() => Enumerable.Range(0, 100).Select(_ => new Latecomer()).ToArray());
        else
            Settle(finalizer);
        return new { Stuck = true };
    }

    sealed class Latecomer
    {
        readonly byte[] load = new byte[20000];

        ~Latecomer() => Use(load);
    }

    sealed class Witness(Action<Thread> tell)
    {
        ~Witness() => tell(Thread.CurrentThread);
    }

    static void Collect(Func<object> make)
    {
        Planted.OnPassingThread(() => make() != null);
        GC.Collect();
    }

    /// <summary>As many threads as asked for, in ten groups of like stacks.</summary>
    [Scenario("many-threads")]
    static object Many(string[] args)
    {
        var threads = Enumerable.Range(0, int.Parse(args[0]))
            .Select(i => new Thread(() => Recurse(i % 10), 256 * 1024) { IsBackground = true }).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(_ => Arrived.Wait());
        threads.ForEach(Settle);
        return new { Threads = threads.Count, Groups = 10 };
    }
}
