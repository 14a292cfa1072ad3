using System.Collections.Concurrent;

namespace Service.Usage;

// Hang: an exception ended the only consumer of a bounded queue, and requests wait to add to it.
// Fix: catch errors for each record in UsageRecorder.Drain.
[Scenario("usage-meter")]
sealed class UsageMeter : CountedScenario
{
    protected override void Map(IEndpointRouteBuilder routes)
    {
        var recorder = new UsageRecorder();
        routes.MapGet("/call/{id}", (int id) => recorder.Record(new(id, id == 40 ? "n/a" : "3")));
    }

    public override async Task Drive(Client client)
    {
        await client.Get("/call", 40 + UsageRecorder.Capacity, parallel: 1);
        await Send(client, 22, "/call");
    }
}

sealed record UsageRecord(int Customer, string Units);

sealed class UsageRecorder
{
    public const int Capacity = 200;
    readonly BlockingCollection<UsageRecord> _pending = new(Capacity);
    readonly Task _writer;
    long _units;

    public UsageRecorder() =>
        _writer = Task.Factory.StartNew(Drain, TaskCreationOptions.LongRunning);

    public void Record(UsageRecord usage) => _pending.Add(usage);

    void Drain()
    {
        foreach (var usage in _pending.GetConsumingEnumerable())
            _units += int.Parse(usage.Units);
    }
}
