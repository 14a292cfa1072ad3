using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Corpus;

sealed class Session
{
    public long Id;
    public byte[] Buffer = new byte[100];
}

sealed class StructItem;
sealed class GenericItem;
sealed class ThreadItem;
sealed class HandleItem;
sealed class AttachedItem;
sealed class StackItem;
sealed class SharedItem;

struct Settings
{
    public int Version;
    public StructItem[] Items;
}

static class Holder<T>
{
    public static GenericItem[] Items;
    [ThreadStatic] public static ThreadItem[] PerThread;
}

/// <summary>One structure under each kind of root.</summary>
static class Roots
{
    const int Sessions = 2500;

    public static Dictionary<int, Session> Cache;
    static Settings Config;
    static object Key;
    static object[] Left, Right;
    [ThreadStatic] static ThreadItem[] PerThread;
    static readonly ConditionalWeakTable<object, AttachedItem[]> Attached = [];

    [Scenario("roots")]
    public static object Run() => new
    {
        Sessions,
        Cache = PlantCache(),
        InStruct = Planted.Root("static", "Corpus.Roots.Config", () => Planted.Many<StructItem>(300),
            items => Config.Items = items),
        Generic = new[] { PlantGeneric<string>("System.String", 400), PlantGeneric<int>("System.Int32", 500) },
        ThreadStatics = new[] { PlantThreadStatic(600), PlantThreadStatic(700), PlantGenericThreadStatic(800) },
        Strong = Planted.Root("handle", null, () => Planted.Many<HandleItem>(900), items => GCHandle.Alloc(items)),
        Pinned = Planted.Root("handle", null, () => new byte[12345],
            bytes => GCHandle.Alloc(bytes, GCHandleType.Pinned)),
        Dependent = Planted.Root("static", "Corpus.Roots.Key", () => Planted.Many<AttachedItem>(1100),
            items => Attached.Add(Key = new object(), items)),
        Shared = PlantShared(),
        Local = PlantLocal(),
    };

    public static Planted PlantCache() => Planted.Root("static", "Corpus.Roots.Cache", () =>
    {
        // Sized beforehand, since growing would leave garbage.
        var cache = new Dictionary<int, Session>(Sessions);
        for (int i = 0; i < Sessions; i++)
            cache[i] = new Session { Id = i };
        return cache;
    }, cache => Cache = cache);

    static Planted PlantGeneric<T>(string argument, int count) =>
        Planted.Root("static", $"Corpus.Holder<{argument}>.Items", () => Planted.Many<GenericItem>(count),
            items => Holder<T>.Items = items);

    static Planted PlantThreadStatic(int count) => Planted.OnParkedThread(() =>
        Planted.Root("thread-static", "Corpus.Roots.PerThread", () => Planted.Many<ThreadItem>(count),
            items => PerThread = items));

    static Planted PlantGenericThreadStatic(int count) => Planted.OnParkedThread(() =>
        Planted.Root("thread-static", "Corpus.Holder<System.Int64>.PerThread",
            () => Planted.Many<ThreadItem>(count), items => Holder<long>.PerThread = items));

    /// <summary>Two statics share the items, so each retains only its own one-element array.</summary>
    static object PlantShared()
    {
        var items = Planted.Many<SharedItem>(1200);
        return new
        {
            Address = new Address(items),
            Holders = new[]
            {
                Planted.Root("static", "Corpus.Roots.Left", () => new object[] { items }, a => Left = a),
                Planted.Root("static", "Corpus.Roots.Right", () => new object[] { items }, a => Right = a),
            },
        };
    }

    static Planted PlantLocal()
    {
        var done = new TaskCompletionSource<Planted>();
        new Thread(() =>
        {
            var box = new StrongBox<StackItem[]>();
            var planted = Planted.Root("stack", null, () => Planted.Many<StackItem>(1300), a => box.Value = a);
            var items = box.Value;
            box.Value = null;
            done.SetResult(planted);
            Thread.Sleep(Timeout.Infinite);
            GC.KeepAlive(items);
        })
        { IsBackground = true }.Start();
        return done.Task.Result;
    }
}
