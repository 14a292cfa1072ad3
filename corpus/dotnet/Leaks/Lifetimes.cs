using System.Runtime.InteropServices;
using System.Runtime.Loader;
using Corpus;

namespace Leaks;

sealed class Repository : Heavy, IDisposable
{
    public void Dispose() => Use();
}

sealed class Bitmap : Heavy, IDisposable
{
    ~Bitmap() => Use();

    public void Dispose() => GC.SuppressFinalize(this);
}

sealed class Connection
{
    public static readonly ManualResetEventSlim Finalizing = new();

    ~Connection()
    {
        Finalizing.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}

/// <summary>Its finalizer does not wait; it merely never gets done.</summary>
sealed class Checksum : Heavy
{
    public static long Rounds;

    ~Checksum()
    {
        while (true)
            Volatile.Write(ref Rounds, Rounds + 1);
    }
}

sealed class NativeContext : Heavy;
sealed class Row : Heavy;
sealed class Token : Heavy;
sealed class PluginData : Heavy;

/// <summary>Runs in a collectible copy of this assembly.</summary>
sealed class Plugin
{
    static PluginData[] Data;

    public Plugin(int count) => Data = Planted.Many<PluginData>(count);
}

static class Lifetimes
{
    const int Threads = 4, Contexts = 5;

    static ServiceProvider Services;
    static readonly ThreadLocal<List<Token>> Tokens = new(() => []);
    static readonly List<object> Plugins = [];
    static object LastPlugin;

    [ThreadStatic]
    static List<Row> Rows;

    [Leak("root-scope")]
    public static Expected Resolve(bool fix)
    {
        Services = new ServiceCollection().AddTransient<Repository>().BuildServiceProvider();
        Plant.Repeat(_ =>
        {
            using var scope = Services.CreateScope();
            (fix ? scope.ServiceProvider : Services).GetRequiredService<Repository>();
        });
        return new("di-disposables", "Leaks.Repository", Plant.Count, "root service provider");
    }

    [Leak("finalizer")]
    public static Expected BlockFinalizer(bool fix)
    {
        if (!fix)
        {
            Planted.OnPassingThread(() => new Connection() != null);
            GC.Collect();
            Connection.Finalizing.Wait();
        }
        Planted.OnPassingThread(() =>
        {
            foreach (var bitmap in Planted.Many<Bitmap>(Plant.Count).Where(_ => fix))
                bitmap.Dispose();
            return 0;
        });
        GC.Collect();
        return new("finalizer-backlog", "Leaks.Bitmap", Plant.Count, "Leaks.Connection");
    }

    [Scenario("slow-finalizer")]
    public static object SlowFinalizer()
    {
        Planted.OnPassingThread(() => Planted.Many<Checksum>(Plant.Count).Length);
        GC.Collect();
        SpinWait.SpinUntil(() => Volatile.Read(ref Checksum.Rounds) > 0);
        return new { Type = "Leaks.Checksum" };
    }

    [Leak("handle")]
    public static Expected AllocateHandles(bool fix)
    {
        Plant.Repeat(_ =>
        {
            var handle = GCHandle.Alloc(new NativeContext());
            if (fix)
                handle.Free();
        });
        return new("gc-handles", "Leaks.NativeContext", Plant.Count, "strong");
    }

    static void FillOnThreads<T>(Func<List<T>> list, bool fix) where T : new()
    {
        for (int i = 0; i < Threads; i++)
        {
            Planted.OnParkedThread(() =>
            {
                for (int n = 0; n < Plant.Count / Threads; n++)
                    list().Add(new T());
                if (fix)
                    list().Clear();
                return 0;
            });
        }
    }

    [Leak("thread-static")]
    public static Expected FillThreadStatics(bool fix)
    {
        FillOnThreads(() => Rows ??= [], fix);
        return new("thread-locals", "Leaks.Row", Plant.Count, "Leaks.Lifetimes.Rows", "4 threads");
    }

    [Leak("thread-local")]
    public static Expected FillThreadLocals(bool fix)
    {
        FillOnThreads(() => Tokens.Value, fix);
        return new("thread-locals", "Leaks.Token", Plant.Count, "Leaks.Lifetimes.Tokens", "4 threads");
    }

    static object RunPlugin(int items)
    {
        var context = new AssemblyLoadContext("plugin", isCollectible: true);
        var copy = context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location);
        object plugin = Activator.CreateInstance(copy.GetType(typeof(Plugin).FullName), items);
        context.Unload();
        return plugin;
    }

    [Leak("load-context")]
    public static Expected KeepPlugins(bool fix)
    {
        for (int i = 0; i < Contexts; i++)
            Plugins.Add(RunPlugin(Plant.Count / Contexts));
        if (fix)
            Plugins.Clear();
        return new("unloadable-code", "Leaks.Plugin", Contexts, "Leaks.Lifetimes.Plugins");
    }

    /// <summary>It holds next to nothing in the heap, but all of its code.</summary>
    [Leak("small-context")]
    public static Expected KeepSmallPlugin(bool fix)
    {
        LastPlugin = RunPlugin(1);
        if (fix)
            LastPlugin = null;
        return new("unloadable-code", "Leaks.Plugin", 1, "Leaks.Lifetimes.LastPlugin") { Retained = Plant.Each };
    }
}
