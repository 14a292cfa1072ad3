using System.Collections.Concurrent;
using System.Threading.Channels;

namespace Service.Rpc;

// Leak: a call leaves the table of pending calls when its reply arrives, but not when it times out.
// Fix: remove it from RpcChannel._pending in a finally block.
[Scenario("rpc-gateway")]
sealed class RpcGateway : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<RpcChannel>().AddHostedService<ReplyReader>();

    public override void Map(WebApplication app) =>
        app.MapGet("/call/{id}", (RpcChannel channel) => channel.CallAsync(new byte[14_000]));

    public override Task Drive(Client client) => client.Get("/call", 4500, parallel: 32);
}

sealed class PendingCall(byte[] request)
{
    public byte[] Request { get; } = request;
    public TaskCompletionSource<int> Reply { get; } =
        new(TaskCreationOptions.RunContinuationsAsynchronously);
}

sealed class RpcChannel
{
    readonly ConcurrentDictionary<long, PendingCall> _pending = new();
    long _lastId;

    public Channel<long> Wire { get; } = Channel.CreateBounded<long>(256);

    public async Task<int> CallAsync(byte[] request)
    {
        var id = Interlocked.Increment(ref _lastId);
        var call = new PendingCall(request);
        _pending[id] = call;
        await Wire.Writer.WriteAsync(id);
        try
        {
            return await call.Reply.Task.WaitAsync(TimeSpan.FromMilliseconds(20));
        }
        catch (TimeoutException)
        {
            return StatusCodes.Status504GatewayTimeout;
        }
    }

    public void Complete(long id, int status)
    {
        if (_pending.TryRemove(id, out var call))
            call.Reply.SetResult(status);
    }
}

/// <summary>Stands for a peer that loses every third request.</summary>
sealed class ReplyReader(RpcChannel channel) : BackgroundService
{
    protected override async Task ExecuteAsync(CancellationToken stop)
    {
        await foreach (var id in channel.Wire.Reader.ReadAllAsync(stop))
        {
            if (id % 3 != 0)
                channel.Complete(id, StatusCodes.Status200OK);
        }
    }
}
