namespace Service.Addresses;

// Hang: each request waits on an event for a callback, which needs a thread of the same pool. The
// pool is capped so that the state lasts. Fix: make AddressValidator.Validate asynchronous.
[Scenario("address-check")]
sealed class AddressCheck : CountedScenario
{
    static readonly int Threads = Math.Max(16, Environment.ProcessorCount);

    protected override void Map(IEndpointRouteBuilder routes)
    {
        ThreadPool.SetMinThreads(Threads, Threads);
        ThreadPool.SetMaxThreads(Threads, Threads);
        var validator = new AddressValidator(new GeoSdk());
        routes.MapGet("/address/{id}", (int id) => validator.Validate($"{id} High Street"));
    }

    public override Task Drive(Client client)
    {
        client.Start("/address", Threads + 100);
        return Stalled(() => Arrived >= Threads && ThreadPool.PendingWorkItemCount > 0);
    }
}

sealed class AddressValidator(GeoSdk sdk)
{
    public bool Validate(string address)
    {
        using var done = new ManualResetEventSlim();
        var found = false;
        sdk.BeginLookup(address, result =>
        {
            found = result;
            done.Set();
        });
        done.Wait();
        return found;
    }
}

sealed class GeoSdk
{
    public void BeginLookup(string address, Action<bool> callback) =>
        Task.Delay(800).ContinueWith(_ => callback(address.Length > 0));
}
