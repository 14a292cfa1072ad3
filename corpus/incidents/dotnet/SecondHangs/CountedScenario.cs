namespace Service;

/// <summary>A scenario whose requests get no answer. It counts them as they arrive.</summary>
abstract class CountedScenario : Scenario
{
    int _arrived;

    protected int Arrived => _arrived;

    /// <summary>Adds the endpoints.</summary>
    protected abstract void Map(IEndpointRouteBuilder routes);

    public sealed override void Map(WebApplication app)
    {
        // The pool has threads to spare, so that blocked requests do not also starve it.
        ThreadPool.SetMinThreads(48, 48);
        app.Use((context, next) =>
        {
            Interlocked.Increment(ref _arrived);
            return next(context);
        });
        Map((IEndpointRouteBuilder)app);
    }

    /// <summary>Sends requests, and waits until they have arrived and had time to block.</summary>
    protected Task Send(Client client, int count, params string[] paths)
    {
        var expected = _arrived + count * paths.Length;
        foreach (var path in paths)
            client.Start(path, count);
        return Stalled(() => _arrived >= expected);
    }
}
