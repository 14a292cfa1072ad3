namespace Service.Receipts;

// Hang: a nightly job returned early without Monitor.Exit, and its thread has ended.
// Fix: use a lock statement in NumberRange.Rollover.
[Scenario("receipt-numbers")]
sealed class ReceiptNumbers : CountedScenario
{
    readonly NumberRange _numbers = new();

    protected override void Map(IEndpointRouteBuilder routes) =>
        routes.MapGet("/receipt/{id}", () => _numbers.Next());

    public override async Task Drive(Client client)
    {
        await client.Get("/receipt", 50);
        var job = new Thread(() => _numbers.Rollover(2026)) { Name = "Nightly job" };
        job.Start();
        job.Join();
        await Send(client, 18, "/receipt");
    }
}

sealed class NumberRange
{
    readonly object _counter = new();
    int _year = 2026, _last;

    public string Next()
    {
        lock (_counter)
            return $"{_year}-{++_last:D6}";
    }

    public void Rollover(int year)
    {
        Monitor.Enter(_counter);
        if (year == _year)
            return;
        (_year, _last) = (year, 0);
        Monitor.Exit(_counter);
    }
}
