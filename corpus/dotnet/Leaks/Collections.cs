using System.Collections.Concurrent;
using System.Threading.Channels;
using Microsoft.Extensions.Caching.Memory;

namespace Leaks;

sealed class Session : Heavy;
sealed class Receipt : Heavy;
sealed class Message : Heavy;
sealed class Page : Heavy;
sealed class Job : Heavy;
sealed class Remark : Heavy;
sealed class Quote : Heavy;
sealed class Line : Heavy;

sealed class Revision : Heavy
{
    public Revision Previous;
}

sealed class Tenant
{
    public readonly List<Receipt> Receipts = [];
}

sealed class Link<T>(object next)
{
    readonly object next = next;
}

sealed class Room
{
    public readonly Queue<Remark> History = [];
}

sealed class PriceService
{
    public readonly ConcurrentDictionary<Guid, Quote> Quotes = new();
}

static class Collections
{
    static readonly Room[] Rooms = Corpus.Planted.Many<Room>(20);
    static readonly Dictionary<string, Session> Sessions = [];
    static readonly ConcurrentDictionary<int, Tenant> Tenants = new();
    static readonly Channel<Message> Outbox = Channel.CreateUnbounded<Message>();
    static readonly MemoryCache Pages = new(new MemoryCacheOptions());
    static readonly LinkedList<Job> Done = new();
    static readonly List<long> Samples = [];
    static Revision Latest;
    static MemoryStream Log;
    static object Far;

    [Leak("dictionary")]
    public static Expected InDictionary(bool fix)
    {
        Plant.Repeat(i =>
        {
            Sessions.Add($"session {i}", new Session());
            if (fix)
                Sessions.Remove($"session {i}");
        });
        return new("collection", "Leaks.Session", Plant.Count, "Leaks.Collections.Sessions");
    }

    [Leak("nested-list")]
    public static Expected InOneTenantOfMany(bool fix)
    {
        for (int i = 0; i < 50; i++)
            Tenants[i] = new Tenant();
        Plant.Repeat(_ => Tenants[7].Receipts.Add(new Receipt()));
        if (fix)
            Tenants[7].Receipts.Clear();
        return new("collection", "Leaks.Receipt", Plant.Count, "Leaks.Tenant.Receipts");
    }

    [Leak("many-lists")]
    public static Expected InEachRoom(bool fix)
    {
        Plant.Repeat(i => Rooms[i % Rooms.Length].History.Enqueue(new Remark()));
        foreach (var room in Rooms.Where(_ => fix))
            room.History.Clear();
        return new("collection", "Leaks.Remark", Plant.Count, "Leaks.Room.History holds 2,000 Leaks.Remark, summed over 20 instances");
    }

    /// <summary>A singleton of a running web app, which no static of the program leads to.</summary>
    [Leak("singleton")]
    public static Expected InSingleton(bool fix)
    {
        var app = Plant.WebApp(services => services.AddSingleton<PriceService>());
        app.MapGet("/", (PriceService prices) => prices.Quotes.TryAdd(fix ? default : Guid.NewGuid(), new Quote()));
        app.Start();
        new Thread(app.WaitForShutdown) { IsBackground = true }.Start();

        using var client = new HttpClient();
        Plant.Repeat(_ => client.GetStringAsync(app.Urls.Single()).Wait());
        return new("collection", "Leaks.Quote", Plant.Count, "Leaks.PriceService.Quotes");
    }

    [Leak("local")]
    public static Expected InLocal(bool fix)
    {
        var filled = new ManualResetEventSlim();
        new Thread(() => Import(fix, filled)) { IsBackground = true }.Start();
        filled.Wait();
        return new("collection", "Leaks.Line", Plant.Count, "Import");
    }

    static void Import(bool fix, ManualResetEventSlim filled)
    {
        var seen = new HashSet<Line>();
        for (int i = 0; i < Plant.Count; i++)
            seen.Add(new Line());
        if (fix)
            seen.Clear();
        filled.Set();
        Thread.Sleep(Timeout.Infinite);
        GC.KeepAlive(seen);
    }

    [Leak("channel")]
    public static Expected InChannel(bool fix)
    {
        Plant.Repeat(i =>
        {
            Outbox.Writer.TryWrite(new Message());
            if (fix)
                Outbox.Reader.TryRead(out _);
        });
        return new("collection", "Leaks.Message", Plant.Count, "channel Leaks.Collections.Outbox");
    }

    [Leak("memory-cache")]
    public static Expected InMemoryCache(bool fix)
    {
        Plant.Repeat(i => Pages.Set(fix ? "home" : $"home?visit={i}", new Page()));
        return new("collection", "Leaks.Page", Plant.Count, "MemoryCache Leaks.Collections.Pages");
    }

    [Leak("linked-list")]
    public static Expected InLinkedList(bool fix)
    {
        Plant.Repeat(_ =>
        {
            Done.AddLast(new Job());
            if (fix && Done.Count > 100)
                Done.RemoveFirst();
        });
        return new("collection", "Leaks.Job", Plant.Count, "Leaks.Collections.Done");
    }

    [Leak("chain")]
    public static Expected InOwnChain(bool fix)
    {
        Plant.Repeat(_ => Latest = new Revision { Previous = fix ? null : Latest });
        return new("collection", "Leaks.Revision", Plant.Count, "Leaks.Collections.Latest");
    }

    /// <summary>The twin keeps the list's array, which is spare capacity and no leak.</summary>
    [Leak("numbers")]
    public static Expected InListOfNumbers(bool fix)
    {
        const int count = Plant.Count * Plant.Each / sizeof(long);
        Samples.Capacity = count;
        Samples.AddRange(Enumerable.Repeat(0L, count));
        if (fix)
            Samples.Clear();
        return new("collection", "System.Collections.Generic.List<System.Int64>", count, "Leaks.Collections.Samples");
    }

    /// <summary>Each link is of another type, so that they are no list.</summary>
    [Corpus.Scenario("far")]
    public static object FarFromItsRoot()
    {
        const int steps = 100;
        Far = Corpus.Planted.Many<Job>(Plant.Count).ToList();
        foreach (var type in typeof(object).Assembly.GetExportedTypes().Where(t => t.IsEnum && !t.IsNested).Take(steps))
            Far = Activator.CreateInstance(typeof(Link<>).MakeGenericType(type), Far);
        return new { Root = "Leaks.Collections.Far", Steps = steps };
    }

    [Leak("stream")]
    public static Expected InOneBuffer(bool fix)
    {
        Log = new MemoryStream(Plant.Count * Plant.Each);
        if (fix)
            Log = null;
        return new("unexplained", "System.Byte[]", 1, "Leaks.Collections.Log");
    }
}
