using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Ahead;

enum Status : byte { Open = 1, Paid = 2 }

struct Money { public long Cents; public string Currency; }

class Entity { public int Id; }

sealed class Order : Entity
{
    public Status Status;
    public Money Total;
    public double Weight;
    public byte[] Label = new byte[2000];
    public string Customer { get; init; }
}

sealed class Outer<T> { public sealed class Inner<U> { public T First; public U Second; } }

sealed class Late<T> { public T Value; public Order Order; }

sealed class Under_score { public sealed class In_side { public object Some_field; } }

sealed class InStatic { }
sealed class InStruct { }
sealed class InGeneric { }
sealed class InThreadStatic { }
sealed class InOtherThreadStatic { }
sealed class InHandle { }
sealed class InDependent { }
sealed class InLate { }
sealed class OnStack { public int Uses; }
sealed class InHandler { public int Uses; }
sealed class Spent { public int Uses; }
sealed class Garbage { }
sealed class Listener { public void OnChanged() => Planted.Number++; }

sealed class Stuck
{
    public static readonly ManualResetEventSlim Entered = new();

    ~Stuck()
    {
        Entered.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}

sealed class Waiting { ~Waiting() => Thread.Sleep(1); }

static class PerType<T> { public static object Value; }

static class Neighbour { [ThreadStatic] public static object Mine; }

/// <summary>Its statics mix all kinds, in an order that is not that of their storage.</summary>
static class Planted
{
    const int Count = 3000;

    struct Pair { public int Number; public object Held; }

    public static object First;
    public static int Number;
    [ThreadStatic] public static int Depth;
    public static Dictionary<int, Order> Orders;
    [ThreadStatic] public static object Mine;
    public static long Total;
    static Pair Both;
    public static object[] Shapes;
    static ConditionalWeakTable<object, object> Attached;
    static event Action Changed;
    static readonly CountdownEvent Ready = new(2);
    static readonly ManualResetEventSlim Never = new();

    public static string Run()
    {
        Number = 42;
        Total = 1L << 40;
        Fill();
        Program.Start("holder", Hold);
        Program.Start("handler", Handle);
        Ready.Wait();
        Thread.Sleep(100);
        FillFinalizerQueue();
        GC.Collect(2, GCCollectionMode.Forced, true, true);
        GC.Collect(2, GCCollectionMode.Forced, true, true);
        var survivors = GC.GetGCMemoryInfo(GCKind.FullBlocking).GenerationInfo[1..].ToArray()
            .Sum(space => space.SizeAfterBytes - space.FragmentationAfterBytes);
        Drop(() => new Garbage(), 70);
        return $"\"orders\": {Count}, \"old_bytes\": {survivors}, " +
            $"\"number\": {Number}, \"total\": {Total}, \"kept\": {Kept()}";
    }

    /// <summary>The compiler leaves out statics that are never read.</summary>
    static int Kept() => new[]
    {
        First, Orders, Both.Held, Shapes, Attached, Changed, PerType<int>.Value, PerType<Order>.Value,
    }.Count(value => value != null);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fill()
    {
        First = new InStatic();
        Both = new Pair { Number = 7, Held = new InStruct() };
        PerType<int>.Value = new InGeneric();
        PerType<Order>.Value = new InGeneric();
        Orders = [];
        for (var i = 0; i < Count; i++)
            Orders[i] = new Order
            {
                Id = i,
                Status = Status.Paid,
                Total = new Money { Cents = 250, Currency = "EUR" },
                Weight = 1.5,
                Customer = "customer " + i % 10,
            };
        Shapes =
        [
            new Outer<int>.Inner<string>(), new Outer<Order>.Inner<Money>(), new Order[2, 3],
            new Money[5], new int[3][], new Under_score.In_side { Some_field = "text" },
            new List<(int, string)> { (1, "one") }, new ConcurrentQueue<Status?>(),
            new Late<object>(), MakeLate(typeof(InLate)),
        ];
        Changed += new Listener().OnChanged;
        Changed += new Listener().OnChanged;
        Changed += Fail;
        GCHandle.Alloc(new InHandle());
        Attached = new() { { First, new InDependent() } };
    }

    /// <summary>The compiler cannot see this type, so the runtime makes it.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static object MakeLate(Type argument) =>
        RuntimeHelpers.GetUninitializedObject(typeof(Late<>).MakeGenericType(argument));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Drop(Func<object> make, int count)
    {
        for (var i = 0; i < count; i++)
            GC.KeepAlive(make());
    }

    static void FillFinalizerQueue()
    {
        Drop(() => new Stuck(), 1);
        GC.Collect();
        Stuck.Entered.Wait();
        Drop(() => new Waiting(), 25);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static T Make<T>() where T : new() => new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hold()
    {
        var held = Make<OnStack>();
        Depth++;
        Mine = new InThreadStatic();
        Neighbour.Mine = new InOtherThreadStatic();
        Ready.Signal();
        Never.Wait(); // holds
        held.Uses += Depth + Mine.GetHashCode() + Neighbour.Mine.GetHashCode();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Throw()
    {
        var spent = Make<Spent>();
        Fail();
        spent.Uses++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail()
    {
        if (Number > 0)
            throw new InvalidOperationException();
    }

    /// <summary>Waits in a catch clause, above frames that are still there but hold nothing.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Handle()
    {
        var held = Make<InHandler>();
        try
        {
            Throw();
        }
        catch (InvalidOperationException)
        {
            Ready.Signal();
            Never.Wait();
        }
        held.Uses++;
    }
}
