using System.Collections.Concurrent;
using System.Collections.Frozen;
using System.Collections.Immutable;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Loader;

namespace Corpus.Readings;

enum State : sbyte { Lost = -1, Open, Paid }

[Flags]
enum Rights : long { None = 0, Read = 1, Write = 2, Both = 3, Audit = 1L << 40 }

sealed class Box<T>(T value)
{
    readonly T Value = value;
}

sealed class Invoice
{
    readonly State State = State.Lost;
    readonly State Unnamed = (State)9;
    readonly Rights Rights = Rights.Both | Rights.Audit;
    readonly Rights Odd = (Rights)5;
    readonly DayOfWeek Day = DayOfWeek.Friday;
    readonly State? Maybe = State.Paid;
    readonly int? Nothing = null;
    readonly DateTime Utc = new(2024, 2, 29, 13, 4, 5, 120, DateTimeKind.Utc);
    readonly DateTime Early = new(1, 1, 1, 0, 0, 1);
    readonly DateTimeOffset Zoned = new(2024, 1, 1, 2, 0, 0, TimeSpan.FromMinutes(330));
    readonly DateOnly Date = new(1969, 12, 31);
    readonly TimeOnly Time = new(23, 59, 1);
    readonly TimeSpan Long = new(1, 2, 0, 3, 500);
    readonly TimeSpan Back = TimeSpan.FromMilliseconds(-250);
    readonly Guid Id = new("0f8fad5b-d9cb-469f-a165-70867728950e");
    readonly decimal Total = -0.050m;
    readonly decimal Most = decimal.MaxValue;
    readonly float Ratio = 0.1f;
    readonly object Boxed = 42L;
    readonly object BoxedState = State.Paid;
    readonly object BoxedTime = TimeSpan.FromMinutes(5);
    readonly Type Kind = typeof(List<int>);
    readonly string Tenant = "株式会社";
    readonly State[] States = [State.Paid, State.Open];
    readonly Box<State> Wrapped = new(State.Paid);
}

static class Settings
{
    public const int Unstored = 1;

    public static int Retries;
    public static double Rate;
    public static State Last;
    public static DateTime Started;
    public static string Region;
    public static object Unset;

    [ThreadStatic]
    public static int PerThread;

    public static void Set(int retries)
    {
        (Retries, Rate, Last, Region) = (retries, 0.5, State.Paid, "north");
        Started = new DateTime(2020, 1, 2, 0, 0, 0, DateTimeKind.Utc);
        Counter<long>.Count = retries + 1;
    }
}

static class Counter<T>
{
    public static int Count;
}

sealed class Parcel
{
    public Label Label;
    public Parcel Inner;
    readonly byte[] Data = new byte[200];
}

sealed class Label
{
    readonly byte[] Data = new byte[1000];
}

/// <summary>Values, statics, containers and load contexts, for the commands that show them.</summary>
static class Planter
{
    const int Entries = 90, Parcels = 3000, Labels = 100;

    static Invoice Invoice;
    static Dictionary<string, object> Containers;
    static ConcurrentDictionary<int, Parcel> Shelf;
    static object[] Kept;

    /// <summary>No one parcel retains its label, but the parcels together do.</summary>
    static void FillShelf()
    {
        var labels = Planted.Many<Label>(Labels);
        Shelf = new();
        for (int i = 0; i < Parcels; i++)
            Shelf[i] = new Parcel { Label = labels[i % Labels], Inner = new Parcel() };
    }

    static Dictionary<string, object> MakeContainers()
    {
        var pairs = Enumerable.Range(0, Entries).ToDictionary(i => $"tenant{i % 3}:{i}", i => i);
        // It came with .NET 9.
        var ordered = Type.GetType("System.Collections.Generic.OrderedDictionary`2, System.Collections")
            ?.MakeGenericType(typeof(string), typeof(int));
        return new()
        {
            ["plain"] = pairs,
            ["ordered"] = ordered is null ? pairs : Activator.CreateInstance(ordered, pairs),
            ["immutable"] = pairs.ToImmutableDictionary(),
            ["sorted"] = pairs.ToImmutableSortedDictionary(),
            ["frozen"] = pairs.ToFrozenDictionary(),
            ["list"] = pairs.Keys.ToImmutableList(),
            ["set"] = pairs.Keys.ToImmutableHashSet(),
            ["frozen set"] = pairs.Keys.ToFrozenSet(),
        };
    }

    static object Load(string name, bool collectible, int retries)
    {
        var context = new AssemblyLoadContext(name, collectible);
        var copy = context.LoadFromAssemblyPath(typeof(Planter).Assembly.Location);
        copy.GetType(typeof(Settings).FullName).GetMethod(nameof(Settings.Set)).Invoke(null, [retries]);
        using (context.EnterContextualReflection())
            AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), AssemblyBuilderAccess.Run);
        object parcel = Activator.CreateInstance(copy.GetType(typeof(Parcel).FullName));
        if (name == "stuck")
            context.Unload();
        return name == "open" ? new[] { context, parcel } : parcel;
    }

    [Scenario("readings")]
    public static object Run() => Planted.OnPassingThread(() =>
    {
        Settings.Set(3);
        Invoice = new();
        Containers = MakeContainers();
        FillShelf();
        Kept = [Load("lasting", false, 4), Load("open", true, 5), Load("stuck", true, 6)];
        return new
        {
            Invoice = new Address(Invoice),
            Shelf = new Address(Shelf),
            Containers = Containers.ToDictionary(pair => pair.Key, pair => new Address(pair.Value)),
            Entries,
            Parcels,
            Labels,
        };
    });
}
