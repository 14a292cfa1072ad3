using System.Collections.Concurrent;
using System.Reflection;
using System.Reflection.Emit;

namespace Corpus;

/// <summary>Threads, open files, assemblies and idle memory, in the cases that the arguments name.</summary>
static class Resources
{
    const int Threads = 420, Files = 600, Copies = 300, Assemblies = 1100, StackSize = 256 << 10;

    static readonly Dictionary<int, Journal> Journals = [];
    static readonly List<Subscriber> Subscribers = [];
    static readonly List<object> Kept = [];

    [Scenario("resources")]
    static object Run(string[] args)
    {
        Program.OnCommand = line => Run(line.Split(' '));
        foreach (string name in args)
            Plant(name);
        return new { Threads, Files, Copies, Assemblies };
    }

    static void Plant(string name)
    {
        switch (name)
        {
            case "subscribers": Repeat(Threads, _ => Subscribers.Add(new Subscriber())); break;
            case "pollers": Repeat(Threads, Poll); break;
            case "pools": StartPools(); break;
            case "journals": Repeat(Files, OpenJournal); break;
            case "dropped": Repeat(Files, Peek); break;
            case "closed": Repeat(Files, _ => File.OpenRead(Environment.ProcessPath).Dispose()); break;
            case "copies": Repeat(Copies, LoadPlugin); break;
            case "emitted": Repeat(Assemblies, Emit); break;
            case "spike": Spike(); break;
            case "untouched": Repeat(100, _ => Kept.Add(new byte[1 << 20])); break;
            case "zeroed": Repeat(100, _ => Kept.Add(Zeroed())); break;
            default: throw new ArgumentException(name);
        }
    }

    static void Repeat(int count, Action<int> request)
    {
        for (int i = 0; i < count; i++)
            request(i);
    }

    sealed class Subscriber
    {
        readonly BlockingCollection<int> inbox = [];

        public Subscriber() => new Thread(Deliver, StackSize) { IsBackground = true }.Start();

        void Deliver()
        {
            while (inbox.Take() != 0)
                GC.KeepAlive(this);
        }
    }

    /// <summary>The loop prevents a tail call, which would take the lambda off the stack.</summary>
    static void Poll(int id)
    {
        var poller = new Thread(() =>
        {
            while (true)
                Thread.Sleep(1_000_000 + id);
        }, StackSize);
        poller.IsBackground = true;
        poller.Start();
        while (!poller.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin))
            Thread.Yield();
    }

    /// <summary>A starved thread pool, and a pool that is written by hand.</summary>
    static void StartPools()
    {
        const int Size = 220;
        var jobs = new BlockingCollection<Action>();
        var busy = new CountdownEvent(Size);
        ThreadPool.SetMinThreads(Size, Size);
        Repeat(Size, _ => Task.Run(() =>
        {
            busy.Signal();
            Thread.Sleep(Timeout.Infinite);
        }));
        Repeat(Size, _ => new Thread(() => jobs.Take()(), StackSize) { IsBackground = true }.Start());
        busy.Wait();
    }

    sealed record Journal(StreamWriter Writer);

    static void OpenJournal(int id) => Journals[id] = new Journal(File.AppendText($"journal-{id}"));

    static void Peek(int id) => File.OpenHandle(Environment.ProcessPath);

    static void LoadPlugin(int id)
    {
        string path = typeof(System.Web.HttpUtility).Assembly.Location;
        Assembly.Load(Image ??= File.ReadAllBytes(path)).GetType("System.Web.HttpUtility");
    }

    static byte[] Image;

    static void Emit(int id) =>
        AssemblyBuilder.DefineDynamicAssembly(new AssemblyName($"Rule{id}"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Rule").DefineType($"Rule{id}").CreateType();

    static byte[] Zeroed()
    {
        var array = new byte[1 << 20];
        array.AsSpan().Fill(1);
        array.AsSpan().Clear();
        return array;
    }

    /// <summary>The collector keeps the regions of what was dropped.</summary>
    static void Spike()
    {
        Repeat(100_000, _ => Kept.Add(new string('x', 500)));
        GC.Collect();
        Kept.Clear();
        GC.Collect();
    }
}
