using System.Collections.Concurrent;
using System.Threading.Channels;
using Corpus;

namespace Leaks;

sealed class Place : Heavy;
sealed class Tariff : Heavy;
sealed class Sample : Heavy;
sealed class Mail : Heavy;
sealed class Scratch : Heavy;
sealed class Step : Heavy;
sealed class AuditEntry : Heavy;

sealed class Rule : Heavy
{
    public Rule() => Doubts.Changed += Check;

    void Check() => Use();
}

/// <summary>Structures that look like leaks in some way, beside one that is a leak.</summary>
static class Doubts
{
    const int Count = 600;

    public static event Action Changed;

    static readonly Dictionary<int, Place> Places = [];
    static readonly List<Tariff> Tariffs = [];
    static readonly Queue<Sample> Samples = new();
    static readonly Channel<Mail> Outbox = Channel.CreateUnbounded<Mail>();
    static readonly ConcurrentBag<Scratch> Spare = [];
    static readonly Step[] Ring = new Step[Count];
    static readonly Dictionary<int, List<AuditEntry>> ByUser = [];

    [Scenario("doubts")]
    public static object Run()
    {
        LoadRules();
        Task.Run(() =>
        {
            for (int i = 0; i < Count; i++)
                Tariffs.Add(new Tariff());
        }).Wait();
        Task.WhenAny(Pump()).Wait(0);
        for (int i = 0; i < Count; i++)
            Task.Factory.StartNew(request => Handle((int)request), i).Wait();
        Changed();
        return new { Count, Users = ByUser.Count };
    }

    static void LoadRules()
    {
        for (int i = 0; i < Count; i++)
            _ = new Rule();
    }

    static void Handle(int request)
    {
        FindPlace(request);
        Samples.Enqueue(new Sample());
        if (Samples.Count > Count)
            Samples.Dequeue();
        Outbox.Writer.TryWrite(new Mail());
        Spare.Add(new Scratch());
        Ring[request % Count] = new Step();
        if (!ByUser.TryGetValue(request % 12, out var entries))
            ByUser[request % 12] = entries = [];
        entries.Add(new AuditEntry());
    }

    static Place FindPlace(int code)
    {
        if (Places.Count == 0)
        {
            for (int i = 0; i < Count; i++)
                Places.Add(i, new Place());
        }
        return Places[code];
    }

    public static Scratch Rent() => Spare.TryTake(out var scratch) ? scratch : new Scratch();

    /// <summary>Fails before it has read anything.</summary>
    static async Task Pump()
    {
        await Task.FromException(new IOException());
        await foreach (var mail in Outbox.Reader.ReadAllAsync())
            mail.Use();
    }
}
