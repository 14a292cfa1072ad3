namespace Service.Flags;

// Hang: an exception skipped ExitReadLock. A writer waits for that reader, and all new readers wait
// for the writer. Fix: exit FlagStore._access in a finally block in FlagStore.IsOn.
[Scenario("feature-flags")]
sealed class FeatureFlags : CountedScenario
{
    readonly FlagStore _flags = new();

    protected override void Map(IEndpointRouteBuilder routes) =>
        routes.MapGet("/home/{id}", () => _flags.IsOn("new-home"));

    public override Task Drive(Client client)
    {
        client.Get("/home", 20).Wait();
        try
        {
            // This thread then waits for standard input, so it lives on with the read lock.
            _flags.IsOn("retired-flag");
        }
        catch (KeyNotFoundException)
        {
        }
        new Thread(_flags.Refresh) { IsBackground = true, Name = "Flag refresh" }.Start();
        Stalled(() => _flags.IsRefreshing).Wait();
        return Send(client, 25, "/home");
    }
}

sealed class FlagStore
{
    readonly ReaderWriterLockSlim _access = new();
    Dictionary<string, bool> _flags = new() { ["new-home"] = false };

    public bool IsRefreshing => _access.WaitingWriteCount > 0;

    public bool IsOn(string name)
    {
        _access.EnterReadLock();
        var on = _flags[name];
        _access.ExitReadLock();
        return on;
    }

    public void Refresh()
    {
        _access.EnterWriteLock();
        _flags = new() { ["new-home"] = true };
        _access.ExitWriteLock();
    }
}
